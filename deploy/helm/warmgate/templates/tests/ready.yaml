apiVersion: v1
kind: Pod
metadata:
  name: {{ printf "%s-test" (include "warmgate.fullname" .) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  {{- $labels := printf "%s\napp.kubernetes.io/component: test" (include "warmgate.labels" .) }}
  labels: {{- include "warmgate.withLabels" (list $labels .Values.test.podLabels) | nindent 4 }}
  {{- /* The pod stays until the next test, for its log. */}}
  annotations: {{- merge (dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation") (.Values.test.podAnnotations | default dict) | toYaml | nindent 4 }}
spec:
  {{- include "warmgate.account" . | nindent 2 }}
  {{- include "warmgate.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: probe
      {{- include "warmgate.container" . | nindent 6 }}
      volumeMounts: {{- include "warmgate.volumeMounts" . | nindent 8 }}
      args:
        - probe
        - ready
        - --config=/etc/warmgate/warmgate.yaml
        - --out=/tmp/results
        - --ledger=/tmp/ledger.db
        - {{ printf "--ready-timeout=%s" .Values.test.wait | quote }}
        {{- with .Values.test.args }}{{ toYaml . | nindent 8 }}{{ end }}
      env: {{- include "warmgate.env" . | nindent 8 }}
      resources: {{- toYaml .Values.test.resources | nindent 8 }}
  volumes: {{- include "warmgate.volumes" (list . (pick .Values.secrets "backendKey" "handoffKey" "hubToken")) | nindent 4 }}
