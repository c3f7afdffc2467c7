apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "warmgate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "warmgate.labels" . | nindent 4 }}
data:
  warmgate.yaml: | {{- include "warmgate.config" . | nindent 4 }}
