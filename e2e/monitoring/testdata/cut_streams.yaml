rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a single cut
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="w", instance="r1"}', values: '-3600x40'}
      - {series: 'warmgate_cut_replies_total{job="w", instance="r1", cause="stream_cut"}', values: '0x14 1x25'}
    alert_rule_test:
      - {alertname: WarmgateCutStreams, eval_time: 14m}
      - alertname: WarmgateCutStreams
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, cause: stream_cut}
            exp_annotations:
              summary: Engines broke off 1 of the last 10 minutes' replies (stream_cut).
              description: Find the replica under "Errors by replica" or in the access log, and read its engine's log.
      - {alertname: WarmgateCutStreams, eval_time: 26m}

  - name: cuts before a router's first scrape
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="w", instance="r1"}', values: '0x40'}
      - {series: 'warmgate_cut_replies_total{job="w", instance="r1", cause="stream_cut"}', values: '2x40'}
    alert_rule_test:
      - alertname: WarmgateCutStreams
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, cause: stream_cut}
            exp_annotations:
              summary: Engines broke off 2 of the last 10 minutes' replies (stream_cut).
              description: Find the replica under "Errors by replica" or in the access log, and read its engine's log.
      - {alertname: WarmgateCutStreams, eval_time: 11m}

  - name: old cuts are not news when scraping resumes
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="w", instance="r1"}', values: '_x20 -3600x10'}
      - {series: 'warmgate_cut_replies_total{job="w", instance="r1", cause="stream_cut"}', values: '_x20 7x10'}
    alert_rule_test:
      - {alertname: WarmgateCutStreams, eval_time: 21m}

  - name: a restart is no cut
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="w", instance="r1"}', values: '-3600x14 900x10'}
      - {series: 'warmgate_cut_replies_total{job="w", instance="r1", cause="stream_cut"}', values: '7x14 0x10'}
    alert_rule_test:
      - {alertname: WarmgateCutStreams, eval_time: 16m}
