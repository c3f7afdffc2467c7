rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a quarter of the fleet's requests fall back
    interval: 1m
    input_series:
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="exact", fallback=""}', values: '0+100x30'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r2", replica="a", match="exact", fallback=""}', values: '0+50x30'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r2", replica="b", match="prefix", fallback="events"}', values: '0+50x30'}
    alert_rule_test:
      - {alertname: WarmgateFallbackRate, eval_time: 15m}
      - alertname: WarmgateFallbackRate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: w}
            exp_annotations:
              summary: Exact routing falls back to prefix for 25% of requests.
              description: Run `warmgate status`, which names the step that failed and its fix.

  - name: all have fallen back from the start
    interval: 1m
    input_series:
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="prefix", fallback="tokens"}', values: '1+50x30'}
    alert_rule_test:
      - alertname: WarmgateFallbackRate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: w}
            exp_annotations:
              summary: Exact routing falls back to prefix for 100% of requests.
              description: Run `warmgate status`, which names the step that failed and its fix.

  - name: a few fall back
    interval: 1m
    input_series:
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="exact", fallback=""}', values: '0+100x30'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="prefix", fallback="tokenize_failed"}', values: '0+5x30'}
    alert_rule_test:
      - {alertname: WarmgateFallbackRate, eval_time: 30m}

  - name: requests that are never tokenized
    interval: 1m
    input_series:
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="exact", fallback=""}', values: '0+10x30'}
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="prefix", fallback="unsupported_request"}', values: '0+100x30'}
    alert_rule_test:
      - {alertname: WarmgateFallbackRate, eval_time: 30m}

  - name: routing by prefix is the policy
    interval: 1m
    input_series:
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="prefix", fallback=""}', values: '0+100x30'}
    alert_rule_test:
      - {alertname: WarmgateFallbackRate, eval_time: 30m}

  - name: too few requests to judge
    interval: 1m
    input_series:
      - {series: 'warmgate_cache_routed_total{job="w", instance="r1", replica="a", match="prefix", fallback="events"}', values: '0+1x30'}
    alert_rule_test:
      - {alertname: WarmgateFallbackRate, eval_time: 30m}
