apiVersion: v1
kind: Service
metadata:
  name: {{ include "warmgate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "warmgate.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "warmgate.routerLabels" . | nindent 4 }}
  ports:
    - {name: {{ include "warmgate.scheme" . }}, port: {{ int .Values.service.port }}, targetPort: http}
