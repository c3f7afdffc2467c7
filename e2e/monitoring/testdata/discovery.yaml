rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one look-up keeps failing, and one fails now and then
    interval: 1m
    input_series:
      - {series: 'warmgate_discovery_up{job="w", instance="r1", lookup="a"}', values: '1 0x10'}
      - {series: 'warmgate_discovery_up{job="w", instance="r2", lookup="a"}', values: '1 0x10'}
      - {series: 'warmgate_discovery_up{job="w", instance="r1", lookup="b"}', values: '1 0 0 0 1 0 0 0 1'}
    alert_rule_test:
      - {alertname: WarmgateDiscoveryFailing, eval_time: 5m}
      - alertname: WarmgateDiscoveryFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, lookup: a}
            exp_annotations:
              summary: The look-up a fails on 2 of the routers, which keep its last good list.
              description: Run `warmgate status` for the error.
