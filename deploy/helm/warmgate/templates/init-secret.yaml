{{- /*
A Job generates the admin token and the cluster's key inside the cluster, once. So no rendered manifest holds them,
and tools that only render the chart do not change them.
*/ -}}
{{- if not (and .Values.secrets.adminToken.name .Values.secrets.clusterKey.name) }}
{{- if not .Values.rbac.create }}
{{- fail "generating a Secret needs rbac.create: or name your own in secrets.adminToken.name and secrets.clusterKey.name" }}
{{- end }}
{{- $name := printf "%s-init" (include "warmgate.fullname" .) }}
{{- $secret := include "warmgate.generatedSecret" . }}
{{- /* Where a release has a Secret of its own name, its routers are using the values in it. */}}
{{- $earlier := include "warmgate.fullname" . }}
{{- $hook := dict "helm.sh/hook" "pre-install,pre-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" (include "warmgate.labels" . | fromYaml) "annotations" $hook }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- toYaml $metadata | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote $secret }}], verbs: [get, create, patch]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [{{ quote $earlier }}], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote $name }}, namespace: {{ .Release.Namespace | quote }}}
---
{{- $_ := set $hook "helm.sh/hook-weight" "1" }}
apiVersion: batch/v1
kind: Job
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  backoffLimit: 3
  {{- /* A Job cannot be edited, so where no tool deletes this one, it must be gone before the next upgrade. */}}
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      {{- $labels := printf "%s\napp.kubernetes.io/component: init" (include "warmgate.labels" .) }}
      labels: {{- include "warmgate.withLabels" (list $labels .Values.test.podLabels) | nindent 8 }}
      {{- with .Values.test.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $name }}
      {{- include "warmgate.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: init-secret
          {{- include "warmgate.container" . | nindent 10 }}
          args: {{ list "init-secret" $secret (printf "--namespace=%s" .Release.Namespace) (printf "--from=%s" $earlier) | toJson }}
          resources: {{- toYaml .Values.test.resources | nindent 12 }}
{{- end }}
