rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one replica was started without events
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_exact{job="w", instance="r1", replica="a"}', values: '1x40'}
      - {series: 'warmgate_replica_info{job="w", instance="r1", replica="a", engine="vllm"}', values: '1x40'}
      - {series: 'warmgate_replica_exact{job="w", instance="r1", replica="b"}', values: '0x40'}
      - {series: 'warmgate_replica_info{job="w", instance="r1", replica="b", engine="vllm"}', values: '1x40'}
    alert_rule_test:
      - {alertname: WarmgateReplicasNotAttested, eval_time: 29m}
      - alertname: WarmgateReplicasNotAttested
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: w}
            exp_annotations:
              summary: Exact routing is off for 1 of the replicas, though others are attested.
              description: Run `warmgate status`, which names the step that failed and its fix.

  - name: an engine that has no events
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_exact{job="w", instance="r1", replica="a"}', values: '1x40'}
      - {series: 'warmgate_replica_info{job="w", instance="r1", replica="a", engine="vllm"}', values: '1x40'}
      - {series: 'warmgate_replica_exact{job="w", instance="r1", replica="b"}', values: '0x40'}
      - {series: 'warmgate_replica_info{job="w", instance="r1", replica="b", engine="llamacpp"}', values: '1x40'}
    alert_rule_test:
      - {alertname: WarmgateReplicasNotAttested, eval_time: 40m}

  - name: routing by prefix is the policy
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_exact{job="w", instance="r1", replica="a"}', values: '0x40'}
      - {series: 'warmgate_replica_info{job="w", instance="r1", replica="a", engine="vllm"}', values: '1x40'}
      - {series: 'warmgate_replica_exact{job="w", instance="r1", replica="b"}', values: '0x40'}
      - {series: 'warmgate_replica_info{job="w", instance="r1", replica="b", engine="vllm"}', values: '1x40'}
    alert_rule_test:
      - {alertname: WarmgateReplicasNotAttested, eval_time: 40m}
