{{- /* The admin port is here, where no service.type can expose it. */ -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "warmgate.peers" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "warmgate.labels" . | nindent 4 }}
    app.kubernetes.io/component: peers
spec:
  clusterIP: None
  {{- /* A router with no ready engine must still be found by its peers, and scraped. */}}
  publishNotReadyAddresses: true
  selector: {{- include "warmgate.routerLabels" . | nindent 4 }}
  ports:
    - {name: admin, port: 8081, targetPort: admin}
    - {name: gossip-tcp, port: 7946, targetPort: gossip-tcp, protocol: TCP}
    - {name: gossip-udp, port: 7946, targetPort: gossip-udp, protocol: UDP}
