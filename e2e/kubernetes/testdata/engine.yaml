# A simulated engine. The test fills in the ${...}.
apiVersion: v1
kind: Pod
metadata:
  name: ${name}
  namespace: ${namespace}
  labels: {service: "${service}"}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 630
  securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: engine
      image: warmgate
      # Simulated decoders pull only from loopback, which the pods share here.
      args: [sim, "--listen=$(POD_IP):8000", "--bootstrap-listen=127.0.0.1:0", "--model=${model}", ${roleFlag}]
      env:
        - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: WARMGATE_SIM_API_KEY, value: engine-key}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      readinessProbe: {httpGet: {path: /health, port: 8000}, periodSeconds: 1, timeoutSeconds: 5}
      lifecycle: {preStop: {sleep: {seconds: 600}}}
