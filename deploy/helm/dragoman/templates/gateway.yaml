{{- $name := include "dragoman.name" . }}
{{- $auth := .Values.auth }}
{{- $tls := .Values.tls }}
{{- $ports := dict "grpc" 50051 }}
{{- $secrets := dict "tls" $tls.existingSecret }}
{{- $defaults := dict "drain_seconds" 25 "max_connection_seconds" 300 }}
{{- $settings := mergeOverwrite $defaults (deepCopy .Values.gateway.settings) (dict "port" 50051) }}
{{- if .Values.gateway.http }}
{{- $_ := set $ports "http" 5000 }}
{{- $_ := set $settings "http_port" 5000 }}
{{- end }}
{{- if $tls.existingSecret }}
{{- $_ := merge $settings (dict "tls_cert" "/tls/tls.crt" "tls_key" "/tls/tls.key") }}
{{- end }}
{{- if $tls.mutual }}
{{- $_ := required "tls.mutual needs tls.existingSecret." $tls.existingSecret }}
{{- $_ := set $settings "tls_client_ca" "/tls/ca.crt" }}
{{- end }}
{{- if $auth.enabled }}
{{- $_ := set $settings "tokens_file" "/tokens/tokens.toml" }}
{{- $_ := set $secrets "tokens" ($auth.existingSecret | default (printf "%s-tokens" $name)) }}
{{- else if not (or $tls.mutual $settings.allow_unauthenticated) }}
{{- fail "With auth.enabled false, set tls.mutual or gateway.settings.allow_unauthenticated." }}
{{- end }}
{{- include "dragoman.workload" (dict
  "root" . "component" "gateway" "command" "gateway" "image" "dragoman-gateway"
  "settings" $settings "values" .Values.gateway "ports" $ports "secrets" $secrets
  "startupSeconds" 120 "graceSeconds" (add (int $settings.drain_seconds) 20) "cacheSize" "1Gi") }}
{{- /* A headless Service lets a gRPC client balance its calls; the other is for all other callers. */}}
{{- range $suffix := list "gateway" "headless" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "dragoman.metadata" (list $ $suffix) | nindent 2 }}
spec:
  {{- if eq $suffix "headless" }}
  clusterIP: None
  {{- end }}
  selector:
    {{- include "dragoman.selector" (list $ "gateway") | nindent 4 }}
  ports:
    {{- range $port, $number := $ports }}
    - { name: {{ $port }}, port: {{ $number }}, targetPort: {{ $port }} }
    {{- end }}
{{- end }}
{{- if and $auth.enabled (not $auth.existingSecret) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "dragoman.metadata" (list . "tokens") | nindent 2 }}
data:
  {{- $tokens := $auth.tokens }}
  {{- if not $tokens }}
  {{- $secret := include "dragoman.generated" (list . (printf "%s-tokens" $name) "admin") }}
  {{- $tokens = list (dict "name" "admin" "secret" $secret "right" "admin" "tenant" "default") }}
  admin: {{ b64enc $secret }}
  {{- end }}
  tokens.toml: {{ dict "tokens" $tokens | toToml | b64enc }}
{{- end }}
