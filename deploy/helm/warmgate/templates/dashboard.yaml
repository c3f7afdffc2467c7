{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-dashboard" (include "warmgate.fullname" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "warmgate.withLabels" (list (include "warmgate.labels" .) .Values.dashboard.labels) | nindent 4 }}
  {{- with .Values.dashboard.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  warmgate.json: | {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
