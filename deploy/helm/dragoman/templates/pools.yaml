{{- range $pool, $given := .Values.pools }}
{{- if $given }}
{{- $values := mergeOverwrite (deepCopy $.Values.poolDefaults) (deepCopy $given) }}
{{- $component := printf "pool-%s" $pool }}
{{- $model := required (printf "pools.%s needs a model." $pool) $values.model }}
{{- $model = kindIs "string" $model | ternary (dict "path" $model) $model }}
{{- /* Named here, so that the autoscaler's query is sure to match. */}}
{{- $usual := hasPrefix "/" $model.path | ternary (base $model.path) (splitList "@" $model.path | first) }}
{{- $model = merge $model (dict "name" $usual) }}
{{- $settings := merge $values.settings (dict "models" (list $model) "device" (ternary "cuda" "cpu" $values.gpu)) }}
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
  "scaled" $values.autoscaling.enabled) }}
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
        query: {{ printf "sum(max by (version, priority) (avg_over_time(dragoman_queue_depth{namespace=%q, model=%q}[1m])))" $.Release.Namespace $model.name | quote }}
{{- end }}{{ end }}
{{- end }}
{{- end }}
