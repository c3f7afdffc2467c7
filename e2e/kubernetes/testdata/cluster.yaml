# What exists before the chart is installed.
apiVersion: v1
kind: Namespace
metadata:
  name: gateway
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Namespace
metadata: {name: models}
---
apiVersion: v1
kind: Secret
metadata: {name: keys, namespace: gateway}
stringData:
  api-keys: "load:client-key"
  engines: engine-key
---
apiVersion: v1
kind: Service
metadata: {name: whole, namespace: gateway}
spec:
  selector: {service: whole}
  ports: [{port: 80, targetPort: 8000}]
---
apiVersion: v1
kind: Service
metadata: {name: prefill, namespace: models}
spec:
  selector: {service: prefill}
  ports: [{name: events, port: 5557}, {name: http, port: 80, targetPort: 8000}]
---
apiVersion: v1
kind: Service
metadata: {name: decode, namespace: models}
spec:
  selector: {service: decode}
  ports: [{name: events, port: 5557}, {name: http, port: 8000}]
---
# These stand in for the Prometheus Operator's definitions, and check no field.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: prometheusrules.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: PrometheusRule, plural: prometheusrules}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
