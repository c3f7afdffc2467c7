{{/* The settings backend, prefill and decode, with each Service written as a look-up. */}}
{{- define "warmgate.engines" -}}
{{- $settings := dict -}}
{{- range $role, $items := .Values.engines -}}
  {{- range $item := $items -}}
    {{- if kindIs "map" $item -}}
      {{- $url := printf "k8s+%s://%s.%s" ($item.scheme | default "http") $item.service ($item.namespace | default $.Release.Namespace) -}}
      {{- with $item.port }}{{ $url = printf "%s:%v" $url . }}{{ end -}}
      {{- $item = set (omit $item "scheme" "service" "namespace" "port") "url" $url -}}
    {{- end -}}
    {{- $_ := set $settings $role (append (get $settings $role | default list) $item) -}}
  {{- end -}}
{{- end -}}
{{- if not $settings -}}
  {{- fail "no engines: name their Service, as in --set 'engines.backend[0].service=vllm'" -}}
{{- else if ne (empty $settings.prefill) (empty $settings.decode) -}}
  {{- fail "engines.prefill and engines.decode need each other" -}}
{{- end -}}
{{- toYaml $settings -}}
{{- end -}}

{{/* The namespaces whose EndpointSlices the routers read, with a space between them. */}}
{{- define "warmgate.watchedNamespaces" -}}
{{- $namespaces := list -}}
{{- range $items := include "warmgate.engines" . | fromYaml -}}
  {{- range $item := $items -}}
    {{- if kindIs "map" $item }}{{ $item = $item.url }}{{ end -}}
    {{- with regexFind "^k8s\\+https?://[a-z0-9.-]+" (lower $item | trim) -}}
      {{- $namespaces = append $namespaces ((split "." .)._1 | default $.Release.Namespace) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $namespaces | uniq | sortAlpha | join " " -}}
{{- end -}}

{{- define "warmgate.config" -}}
{{- $config := .Values.config | default dict -}}
{{- $settings := dict
  "listen" ":8080"
  "admin-listen" ":8081"
  "cluster-listen" ":7946"
  "join" (printf "%s:7946" (include "warmgate.peers" .))
  "cluster-key-file" "/etc/warmgate/secrets/clusterKey"
  "state-dir" "/var/lib/warmgate/state"
  "shutdown-delay" (printf "%ds" (int .Values.shutdown.delaySeconds))
  "shutdown-timeout" (printf "%ds" (int .Values.shutdown.timeoutSeconds))
-}}
{{- range $secret, $setting := dict "apiKeys" "api-keys-file" "backendKey" "backend-key-file" "handoffKey" "handoff-key-file" -}}
  {{- if (get $.Values.secrets $secret).name -}}
    {{- if hasKey $config $setting -}}
      {{- fail (printf "set secrets.%s or config.%s, not both" $secret $setting) -}}
    {{- end -}}
    {{- $_ := set $settings $setting (printf "/etc/warmgate/secrets/%s" $secret) -}}
  {{- end -}}
{{- end -}}
{{- $settings = merge $settings (include "warmgate.engines" . | fromYaml) $config -}}
{{- if and .Values.secrets.backendKey.name (not (or (get $settings "api-keys-file") (get $settings "allow-anonymous"))) -}}
  {{- fail "anyone who reaches the routers could use secrets.backendKey: set secrets.apiKeys, or accept that with config.allow-anonymous" -}}
{{- end -}}
{{- toYaml $settings -}}
{{- end -}}

{{- define "warmgate.scheme" -}}
{{- get (.Values.config | default dict) "tls-cert" | empty | ternary "http" "https" -}}
{{- end -}}

{{- define "warmgate.adminScheme" -}}
{{- get (.Values.config | default dict) "admin-tls" | empty | ternary "http" "https" -}}
{{- end -}}
