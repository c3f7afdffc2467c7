rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one replica is slow between its trials, one was hung for a moment, and one is asleep
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_symptom{job="w", instance="r1", replica="a", symptom="slow"}', values: '0 0 1 1 1 1 0 1 1 1 1'}
      - {series: 'warmgate_replica_symptom{job="w", instance="r2", replica="a", symptom="slow"}', values: '0x10'}
      - {series: 'warmgate_replica_symptom{job="w", instance="r1", replica="b", symptom="hung"}', values: '0 0 0 0 0 1 0x5'}
      - {series: 'warmgate_replica_symptom{job="w", instance="r1", replica="c", symptom="asleep"}', values: '1x10'}
    alert_rule_test:
      - {alertname: WarmgateSickReplica, eval_time: 4m}
      - alertname: WarmgateSickReplica
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, replica: a, symptom: slow}
            exp_annotations:
              summary: Replica a is slow, whatever its health checks say.
              description: Run `warmgate status` for the reason, then read the engine's log and check its GPUs.
