rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one of two has the work, from two routers
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="a", model="m", role="converged"}', values: '10x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="a"}', values: '10x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r2", replica="a", model="m", role="converged"}', values: '10x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r2", replica="a"}', values: '10x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="b", model="m", role="converged"}', values: '4x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="b"}', values: '4x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r2", replica="b", model="m", role="converged"}', values: '4x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r2", replica="b"}', values: '4x30'}
    alert_rule_test:
      - {alertname: WarmgateLoadSkew, eval_time: 14m}
      - alertname: WarmgateLoadSkew
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, model: m, role: converged, replica: a}
            exp_annotations:
              summary: Replica a has over twice the load of the other converged replicas of m.
              description: Look for it under "Slowest replicas". If it is there, drain it; if not, run `warmgate explain` on one of its requests.

  - name: just over twice the others
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="a", model="m", role="converged"}', values: '41x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="a"}', values: '41x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="b", model="m", role="converged"}', values: '10x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="b"}', values: '10x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="c", model="m", role="converged"}', values: '30x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="c"}', values: '30x30'}
    alert_rule_test:
      - alertname: WarmgateLoadSkew
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, model: m, role: converged, replica: a}
            exp_annotations:
              summary: Replica a has over twice the load of the other converged replicas of m.
              description: Look for it under "Slowest replicas". If it is there, drain it; if not, run `warmgate explain` on one of its requests.

  - name: just under twice the others
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="a", model="m", role="converged"}', values: '39x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="a"}', values: '39x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="b", model="m", role="converged"}', values: '10x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="b"}', values: '10x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="c", model="m", role="converged"}', values: '30x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="c"}', values: '30x30'}
    alert_rule_test:
      - {alertname: WarmgateLoadSkew, eval_time: 20m}

  - name: load follows weight
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="a", model="m", role="converged"}', values: '10x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="a"}', values: '80x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="b", model="m", role="converged"}', values: '10x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="b"}', values: '10x30'}
    alert_rule_test:
      - {alertname: WarmgateLoadSkew, eval_time: 20m}

  - name: roles and models are compared apart
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="a", model="m", role="decode"}', values: '60x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="a"}', values: '60x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="b", model="m", role="prefill"}', values: '2x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="b"}', values: '2x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="c", model="n", role="decode"}', values: '2x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="c"}', values: '2x30'}
    alert_rule_test:
      - {alertname: WarmgateLoadSkew, eval_time: 20m}

  - name: drained replicas do not lower the mean
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="a", model="m", role="converged"}', values: '40x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="a"}', values: '40x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="b", model="m", role="converged"}', values: '40x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="b"}', values: '40x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="c", model="m", role="converged"}', values: '0x2 stale'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="c"}', values: '0x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="d", model="m", role="converged"}', values: '0x2 stale'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="d"}', values: '0x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="e", model="m", role="converged"}', values: '0x2 stale'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="e"}', values: '0x30'}
    alert_rule_test:
      - {alertname: WarmgateLoadSkew, eval_time: 20m}

  - name: each router favours another replica
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="a", model="m", role="converged"}', values: '40x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="a"}', values: '40x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="b", model="m", role="converged"}', values: '2x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="b"}', values: '2x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r2", replica="a", model="m", role="converged"}', values: '2x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r2", replica="a"}', values: '2x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r2", replica="b", model="m", role="converged"}', values: '40x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r2", replica="b"}', values: '40x30'}
    alert_rule_test:
      - {alertname: WarmgateLoadSkew, eval_time: 20m}

  - name: a light load stays on the warm cache
    interval: 1m
    input_series:
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="a", model="m", role="converged"}', values: '12x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="a"}', values: '12x30'}
      - {series: 'warmgate_replica_load{job="w", instance="r1", replica="b", model="m", role="converged"}', values: '0x30'}
      - {series: 'warmgate_in_flight_requests{job="w", instance="r1", replica="b"}', values: '0x30'}
    alert_rule_test:
      - {alertname: WarmgateLoadSkew, eval_time: 20m}
