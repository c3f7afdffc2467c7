{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "warmgate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "warmgate.withLabels" (list (include "warmgate.labels" .) .Values.serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "warmgate.releaseLabels" . | nindent 6 }}
      app.kubernetes.io/component: peers
  jobLabel: app.kubernetes.io/instance
  endpoints:
    - port: admin
      path: /metrics
      scheme: {{ include "warmgate.adminScheme" . }}
      interval: {{ quote .Values.serviceMonitor.interval }}
      {{- with .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
