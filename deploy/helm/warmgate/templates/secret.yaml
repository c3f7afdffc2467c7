{{- $admin := .Values.secrets.adminToken }}
{{- $cluster := .Values.secrets.clusterKey }}
{{- if not (and $admin.name $cluster.name) }}
{{- $installed := (lookup "v1" "Secret" .Release.Namespace (include "warmgate.fullname" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "warmgate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "warmgate.labels" . | nindent 4 }}
data:
  {{- if not $admin.name }}
  {{ quote $admin.key }}: {{ get $installed $admin.key | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
  {{- if not $cluster.name }}
  {{ quote $cluster.key }}: {{ get $installed $cluster.key | default (randBytes 32 | b64enc) | quote }}
  {{- end }}
{{- end }}
