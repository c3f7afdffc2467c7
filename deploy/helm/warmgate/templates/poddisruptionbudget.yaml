{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "warmgate.fullname" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "warmgate.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ toJson .Values.podDisruptionBudget.maxUnavailable }}
  {{- /* Or routers that only lack engines would block every drain of a node. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "warmgate.routerLabels" . | nindent 6 }}
{{- end }}
