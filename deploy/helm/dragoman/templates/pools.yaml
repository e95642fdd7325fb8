{{- range $pool, $given := .Values.pools }}
{{- if $given }}
{{- $values := mergeOverwrite (deepCopy $.Values.poolDefaults) (deepCopy $given) }}
{{- $component := printf "pool-%s" $pool }}
{{- if not (or $values.model $values.languages) }}
{{- fail (printf "pools.%s needs a model or languages." $pool) }}
{{- end }}
{{- $settings := merge $values.settings (dict "device" (ternary "cuda" "cpu" $values.gpu)) }}
{{- /* Patterns for the names of the pool's models, for the autoscaler's query. */}}
{{- $names := list }}
{{- with $values.model }}
{{- $model := kindIs "string" . | ternary (dict "path" .) . }}
{{- $usual := hasPrefix "/" $model.path | ternary (base $model.path) (splitList "@" $model.path | first) }}
{{- $model = merge $model (dict "name" $usual) }}
{{- $settings = merge $settings (dict "models" (list $model)) }}
{{- $names = append $names (regexQuoteMeta $model.name) }}
{{- end }}
{{- with $values.languages }}
{{- $settings = merge $settings (dict "languages" .) (pick $values "registry") }}
{{- /* Mozilla has codes of its own for a few languages, which are longer than two letters. */}}
{{- $codes := list "en" "[a-z_]{3,}" }}
{{- range . }}{{ $codes = append $codes (eq . "all" | ternary "[a-z]+" (regexFind "^[a-z]+" (lower .))) }}{{ end }}
{{- $either := printf "(%s)" (join "|" (uniq $codes)) }}
{{- $names = append $names (printf "firefox-%s-%s" $either $either) }}
{{- end }}
{{- if $values.gpu }}
{{- $_ := mergeOverwrite $values.resources (dict "limits" (dict "nvidia.com/gpu" 1)) }}
{{- $_ := set $values "tolerations" (append $values.tolerations (dict "key" "nvidia.com/gpu" "operator" "Exists")) }}
{{- end }}
---
{{- include "dragoman.workload" (dict
  "root" $ "component" $component "command" "worker"
  "image" (ternary "dragoman-worker-gpu" "dragoman-worker-cpu" $values.gpu)
  "settings" $settings "values" $values "ports" dict "secrets" dict
  "startupSeconds" $values.startupSeconds "graceSeconds" 120 "cacheSize" $values.cacheSize
  "surge" "100%" "scaled" $values.autoscaling.enabled) }}
{{- with $values.autoscaling }}{{ if .enabled }}
---
{{- /* Through Prometheus, because a stream's name holds the model's version. */}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "dragoman.metadata" (list $ $component) | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "dragoman.name" $ }}-{{ $component }}
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "Autoscaling needs keda.prometheus." $.Values.keda.prometheus | quote }}
        threshold: {{ .jobsPerWorker | quote }}
        query: {{ printf "sum(max by (model, version, priority) (avg_over_time(dragoman_queue_depth{namespace=%q, model=~%q}[1m])))" $.Release.Namespace (join "|" $names) | quote }}
{{- end }}{{ end }}
{{- end }}
{{- end }}
