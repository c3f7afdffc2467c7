rule_files: [../../../deploy/helm/warmgate/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: one tenant is shed, one meets its own limits, and one sends too little to judge
    interval: 1m
    input_series:
      - {series: 'warmgate_tenant_requests_total{job="w", tenant="batch", outcome="ok"}', values: '0+30x30'}
      - {series: 'warmgate_tenant_requests_total{job="w", tenant="batch", outcome="shed"}', values: '0+10x30'}
      - {series: 'warmgate_tenant_requests_total{job="w", tenant="capped", outcome="ok"}', values: '0+30x30'}
      - {series: 'warmgate_tenant_requests_total{job="w", tenant="capped", outcome="shed"}', values: '0x30'}
      - {series: 'warmgate_tenant_requests_total{job="w", tenant="capped", outcome="limited"}', values: '0+90x30'}
      - {series: 'warmgate_tenant_requests_total{job="w", tenant="rare", outcome="shed"}', values: '0+1x30'}
    alert_rule_test:
      - {alertname: WarmgateTenantShed, eval_time: 14m}
      - alertname: WarmgateTenantShed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, tenant: batch}
            exp_annotations:
              summary: The fleet has no room for 25% of the requests of batch.
              description: Run `warmgate status` to see which tenants fill it. Limit those, or add replicas.
