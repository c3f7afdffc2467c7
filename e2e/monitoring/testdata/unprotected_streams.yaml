rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one fleet is always short of memory, and one was for a moment
    interval: 1m
    input_series:
      - {series: 'warmgate_unprotected_streams_total{job="w", instance="r1"}', values: '0+3x30'}
      - {series: 'warmgate_unprotected_streams_total{job="burst", instance="r1"}', values: '0x5 90x25'}
    alert_rule_test:
      - {alertname: WarmgateUnprotectedStreams, eval_time: 14m}
      - alertname: WarmgateUnprotectedStreams
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, job: w}
            exp_annotations:
              summary: Some streams of w would not survive their replica, since the memory for resuming has run out.
              description: Raise max-buffered, and the routers' memory with it, or add routers.
