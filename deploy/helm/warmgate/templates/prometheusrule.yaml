{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "warmgate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "warmgate.withLabels" (list (include "warmgate.labels" .) .Values.prometheusRule.labels) | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
