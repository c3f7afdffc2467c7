rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one model of two loses its last replica
    interval: 1m
    input_series:
      - {series: 'warmgate_build_info{job="w", instance="r1"}', values: '1x90'}
      - {series: 'warmgate_build_info{job="w", instance="r2"}', values: '1x90'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r1", model="m"}', values: '2x4 0x10'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r2", model="m"}', values: '2x4 0x10'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r1", model="n"}', values: '1x15'}
    alert_rule_test:
      - {alertname: WarmgateNoReadyReplica, eval_time: 6m}
      - alertname: WarmgateNoReadyReplica
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, model: m}
            exp_annotations:
              summary: No replica is ready for m on 2 of the routers.
              description: Run `warmgate status`, which gives each replica's reason.

  - name: discovery removes all of a model's replicas
    interval: 1m
    input_series:
      - {series: 'warmgate_build_info{job="w", instance="r1"}', values: '1x90'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r1", model="m"}', values: '2x4 stale'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r1", model="n"}', values: '1x90'}
    alert_rule_test:
      - alertname: WarmgateNoReadyReplica
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, model: m}
            exp_annotations:
              summary: No replica is ready for m on 1 of the routers.
              description: Run `warmgate status`, which gives each replica's reason.
      - {alertname: WarmgateNoReadyReplica, eval_time: 70m}

  - name: the only model is removed, which is one alert at a time
    interval: 1m
    input_series:
      - {series: 'warmgate_build_info{job="w", instance="r1"}', values: '1x90'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r1", model="m"}', values: '2x4 stale'}
    alert_rule_test:
      - alertname: WarmgateNoReadyReplica
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, model: m}
            exp_annotations:
              summary: No replica is ready for m on 1 of the routers.
              description: Run `warmgate status`, which gives each replica's reason.
      - alertname: WarmgateNoReadyReplica
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: critical, job: w}
            exp_annotations:
              summary: No replica is ready for any model on 1 of the routers.
              description: Run `warmgate status`, which gives each replica's reason.

  - name: no replica has ever passed a check
    interval: 1m
    input_series:
      - {series: 'warmgate_build_info{job="w", instance="r1"}', values: '1x90'}
    alert_rule_test:
      - alertname: WarmgateNoReadyReplica
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, job: w}
            exp_annotations:
              summary: No replica is ready for any model on 1 of the routers.
              description: Run `warmgate status`, which gives each replica's reason.

  - name: a router is replaced
    interval: 1m
    input_series:
      - {series: 'warmgate_build_info{job="w", instance="r1"}', values: '1x4 stale'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r1", model="m"}', values: '2x4 stale'}
      - {series: 'warmgate_build_info{job="w", instance="r2"}', values: '_x4 1x10'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r2", model="m"}', values: '_x5 2x10'}
    alert_rule_test:
      - {alertname: WarmgateNoReadyReplica, eval_time: 6m}
      - {alertname: WarmgateNoReadyReplica, eval_time: 10m}

  - name: a new pod gets the address of an old one
    interval: 1m
    input_series:
      - {series: 'warmgate_build_info{job="w", instance="r1", pod="old"}', values: '1x4 stale'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r1", pod="old", model="m"}', values: '2x4 stale'}
      - {series: 'warmgate_build_info{job="w", instance="r1", pod="new"}', values: '_x6 1x20'}
      - {series: 'warmgate_ready_replicas{job="w", instance="r1", pod="new", model="m"}', values: '_x6 2x20'}
    alert_rule_test:
      - {alertname: WarmgateNoReadyReplica, eval_time: 15m}
