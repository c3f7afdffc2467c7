rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one router of two is down
    interval: 1m
    input_series:
      - {series: 'up{job="w", instance="r1"}', values: '1x20'}
      - {series: 'warmgate_build_info{job="w", instance="r1"}', values: '1x90'}
      - {series: 'up{job="w", instance="r2"}', values: '1x4 0x15'}
      - {series: 'warmgate_build_info{job="w", instance="r2"}', values: '1x4 stale'}
      - {series: 'up{job="node", instance="host"}', values: '0x20'}
    alert_rule_test:
      - {alertname: WarmgateRouterDown, eval_time: 9m}
      - alertname: WarmgateRouterDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, instance: r2}
            exp_annotations:
              summary: Router r2 cannot be scraped.
              description: Read its log. The job's other routers are up.
      - {alertname: WarmgateNoRouter, eval_time: 10m}

  - name: a router is scaled away
    interval: 1m
    input_series:
      - {series: 'up{job="w", instance="r1"}', values: '1x20'}
      - {series: 'warmgate_build_info{job="w", instance="r1"}', values: '1x90'}
      - {series: 'up{job="w", instance="r2"}', values: '1x4 stale'}
      - {series: 'warmgate_build_info{job="w", instance="r2"}', values: '1x4 stale'}
    alert_rule_test:
      - {alertname: WarmgateRouterDown, eval_time: 15m}
      - {alertname: WarmgateNoRouter, eval_time: 15m}

  - name: the last router is gone, and its target too
    interval: 1m
    input_series:
      - {series: 'up{job="w", instance="r1"}', values: '1x4 stale'}
      - {series: 'warmgate_build_info{job="w", instance="r1"}', values: '1x4 stale'}
    alert_rule_test:
      - {alertname: WarmgateNoRouter, eval_time: 6m}
      - alertname: WarmgateNoRouter
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: w}
            exp_annotations:
              summary: No router of w can be scraped.
              description: Ask the front door for /readyz. If it answers, the fault is between Prometheus and the admin listener.

  - name: a bad edit stands for ten minutes
    interval: 1m
    input_series:
      - {series: 'warmgate_config_refused{job="w", instance="r1"}', values: '0 1x9 0x5'}
    alert_rule_test:
      - {alertname: WarmgateConfigRefused, eval_time: 5m}
      - alertname: WarmgateConfigRefused
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, instance: r1}
            exp_annotations:
              summary: Router r1 refused its new settings and runs on the old.
              description: Run `warmgate status` for the error, and fix it before the router next restarts.
      - {alertname: WarmgateConfigRefused, eval_time: 11m}
