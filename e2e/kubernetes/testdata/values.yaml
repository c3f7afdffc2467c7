engines:
  backend:
    - {service: whole, weight: 2}
  prefill:
    - {service: prefill, namespace: models, port: http}
  decode:
    - k8s+http://decode.models:8000
config:
  route-headers: true
  max-responses: 5000000 # which Helm would print as 5e+06
secrets:
  apiKeys: {name: keys}
  backendKey: {name: keys, key: engines}
shutdown: {delaySeconds: 5}
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
test: {args: [--model=whole]}
