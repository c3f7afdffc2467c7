rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one router of three is cut off for ten minutes
    interval: 1m
    input_series:
      - {series: 'warmgate_cluster_members{job="w", instance="r1", state="alive"}', values: '3 2x9 3x5'}
      - {series: 'warmgate_cluster_members{job="w", instance="r2", state="alive"}', values: '3 2x9 3x5'}
      - {series: 'warmgate_cluster_members{job="w", instance="r3", state="alive"}', values: '3 1x9 3x5'}
    alert_rule_test:
      - {alertname: WarmgateClusterSplit, eval_time: 5m}
      - alertname: WarmgateClusterSplit
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: w}
            exp_annotations:
              summary: A router's cluster has only 1 of the routers of w.
              description: Compare the members that `warmgate status` shows on each, then check the cluster's key and port.
      - {alertname: WarmgateClusterSplit, eval_time: 11m}

  - name: a router crashes and is replaced
    interval: 1m
    input_series:
      - {series: 'warmgate_cluster_members{job="w", instance="r1", state="alive"}', values: '2 1 2x10'}
      - {series: 'warmgate_cluster_members{job="w", instance="r1", state="lost"}', values: '0 1x11'}
      - {series: 'warmgate_cluster_members{job="w", instance="r2", state="alive"}', values: '2 stale'}
      - {series: 'warmgate_cluster_members{job="w", instance="r3", state="alive"}', values: '_ _ 2x10'}
    alert_rule_test:
      - {alertname: WarmgateClusterSplit, eval_time: 10m}
