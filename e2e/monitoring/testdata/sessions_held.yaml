rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: two routers keep holding requests of one model, and another model had a short burst
    interval: 1m
    input_series:
      - {series: 'warmgate_held_requests{job="w", instance="r1", model="a"}', values: '4x20'}
      - {series: 'warmgate_held_requests{job="w", instance="r2", model="a"}', values: '3x20'}
      - {series: 'warmgate_held_requests{job="w", instance="r1", model="b"}', values: '0 30 30 0x17'}
    alert_rule_test:
      - {alertname: WarmgateSessionsHeld, eval_time: 9m}
      - alertname: WarmgateSessionsHeld
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, model: a}
            exp_annotations:
              summary: The sessions of a do not fit its caches, and 7 wait for their turn.
              description: Run `warmgate status` to see who waits and how many replicas they need, and add those.
