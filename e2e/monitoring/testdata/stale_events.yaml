rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one router stops hearing a busy replica
    interval: 1m
    input_series:
      - {series: 'warmgate_event_age_seconds{job="w", instance="r1", replica="a"}', values: '0+60x30'}
      - {series: 'warmgate_event_age_seconds{job="w", instance="r2", replica="a"}', values: '1x30'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="exact", fallback=""}', values: '0+10x30'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r2", replica="a", match="exact", fallback=""}', values: '0+10x30'}
    alert_rule_test:
      - {alertname: WarmgateStaleEvents, eval_time: 20m}
      - alertname: WarmgateStaleEvents
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, replica: a}
            exp_annotations:
              summary: Replica a serves requests, but its last KV event came 21m 0s ago.
              description: Run `warmgate status`, then check that every router can reach the engine's event port.

  - name: an idle replica beside a busy one
    interval: 1m
    input_series:
      - {series: 'warmgate_event_age_seconds{job="w", instance="r1", replica="a"}', values: '0+60x60'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="exact", fallback=""}', values: '500x60'}
      - {series: 'warmgate_event_age_seconds{job="w", instance="r1", replica="b"}', values: '1x60'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="b", match="exact", fallback=""}', values: '0+100x60'}
    alert_rule_test:
      - {alertname: WarmgateStaleEvents, eval_time: 60m}

  - name: traffic returns after a long rest
    interval: 1m
    input_series:
      - {series: 'warmgate_event_age_seconds{job="w", instance="r1", replica="a"}', values: '0+60x40 1x20'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="exact", fallback=""}', values: '500x39 600+100x20'}
    alert_rule_test:
      - {alertname: WarmgateStaleEvents, eval_time: 40m}
      - {alertname: WarmgateStaleEvents, eval_time: 46m}

  - name: the same prompt over and over, with attestations
    interval: 1m
    input_series:
      - {series: 'warmgate_event_age_seconds{job="w", instance="r1", replica="a"}', values: '0+60x9 0+60x9 0+60x9'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="exact", fallback=""}', values: '0+100x30'}
    alert_rule_test:
      - {alertname: WarmgateStaleEvents, eval_time: 29m}
