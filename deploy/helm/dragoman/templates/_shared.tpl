{{/* Short enough to leave room for a pool's name, and for a StatefulSet's revision label. */}}
{{- define "dragoman.name" -}}
{{- $name := contains "dragoman" .Release.Name | ternary .Release.Name (printf "%s-dragoman" .Release.Name) -}}
{{- if gt (len $name) 32 }}{{ printf "%s-%s" (trunc 25 $name) (sha256sum $name | trunc 6) }}{{ else }}{{ $name }}{{ end -}}
{{- end }}

{{/* Takes the root and a component, which may be empty. */}}
{{- define "dragoman.selector" -}}
app.kubernetes.io/name: dragoman
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . | quote }}
{{- end }}
{{- end }}

{{/* Takes the root and a component, which is also the end of the object's name. */}}
{{- define "dragoman.metadata" -}}
name: {{ include "dragoman.name" (first .) }}{{ with last . }}-{{ . }}{{ end }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "dragoman.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "dragoman.podSecurity" -}}
automountServiceAccountToken: false
# A Service named dragoman would set DRAGOMAN_PORT.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- with .Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "dragoman.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{/*
A gateway or a pool: its ConfigMap, Deployment and disruption budget. Takes a dict of root,
component, command, image, settings, values (replicas, resources and placement), ports, secrets
(folder: name), startupSeconds, graceSeconds, cacheSize and scaled.
*/}}
{{- define "dragoman.workload" -}}
{{- $root := .root }}
{{- $id := list $root .component }}
{{- $name := include "dragoman.name" $root }}
{{- $config := mergeOverwrite (deepCopy .settings) (dict "host" "0.0.0.0" "metrics_port" 9464) | toToml }}
{{- $secrets := merge (deepCopy .secrets) (dict "redis-tls" $root.Values.redis.tlsSecret) }}
{{- $urls := $root.Values.redis.existingSecret | default (printf "%s-redis" $name) }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "dragoman.metadata" $id | nindent 2 }}
data:
  dragoman.toml: |
    {{- $config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "dragoman.metadata" $id | nindent 2 }}
spec:
  {{- if not .scaled }}
  replicas: {{ .values.replicas }}
  {{- end }}
  strategy:
    {{- /* A pool's old version keeps all its traffic to the last pod, so the new ones start together. */}}
    rollingUpdate: { maxUnavailable: 0, maxSurge: {{ .surge | default "25%" }} }
  progressDeadlineSeconds: {{ add .startupSeconds 600 }}
  selector:
    matchLabels:
      {{- include "dragoman.selector" $id | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dragoman.selector" $id | nindent 8 }}
        dragoman/role: {{ .command }}
      annotations:
        checksum/config: {{ list $config $root.Values.redis.password $root.Values.redis.cache.enabled | toJson | sha256sum | quote }}
    spec:
      {{- include "dragoman.podSecurity" $root | nindent 6 }}
      terminationGracePeriodSeconds: {{ .graceSeconds }}
      nodeSelector: {{ toJson .values.nodeSelector }}
      tolerations: {{ toJson .values.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "dragoman.selector" $id | nindent 14 }}
      containers:
        - name: {{ .command }}
          image: {{ with $root.Values.image.registry }}{{ . }}/{{ end }}{{ .image }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}
          imagePullPolicy: {{ $root.Values.image.pullPolicy }}
          command: [dragoman, {{ .command }}, --config, /config/dragoman.toml]
          env:
            - name: DRAGOMAN_REDIS
              valueFrom: { secretKeyRef: { name: {{ $urls | quote }}, key: redis } }
            - name: DRAGOMAN_CACHE_REDIS
              valueFrom: { secretKeyRef: { name: {{ $urls | quote }}, key: cache_redis, optional: true } }
            - name: DRAGOMAN_RECORDS_REDIS
              valueFrom: { secretKeyRef: { name: {{ $urls | quote }}, key: records_redis, optional: true } }
            {{- range $root.Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - { name: metrics, containerPort: 9464 }
            {{- range $port, $number := .ports }}
            - { name: {{ $port }}, containerPort: {{ $number }} }
            {{- end }}
          # Startup does not wait for Redis, or an outage would restart every new pod.
          startupProbe:
            httpGet: { path: /startupz, port: metrics }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div .startupSeconds 2 | max 1 }}
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /livez, port: metrics }
            periodSeconds: 10
            timeoutSeconds: 5
          {{- if .ports }}
          # Callers must hear that the pod is going before it refuses them.
          lifecycle:
            preStop: { exec: { command: [sleep, "10"] } }
          {{- end }}
          resources: {{ toJson .values.resources }}
          {{- include "dragoman.containerSecurity" $root | nindent 10 }}
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: cache, mountPath: /cache }
            - { name: tmp, mountPath: /tmp }
            {{- if $root.Values.modelVolume }}
            - { name: models, mountPath: /models, readOnly: true }
            {{- end }}
            {{- range $folder, $secret := $secrets }}{{ if $secret }}
            - { name: {{ $folder }}, mountPath: /{{ $folder }}, readOnly: true }
            {{- end }}{{ end }}
      volumes:
        - { name: config, configMap: { name: {{ $name }}-{{ .component }} } }
        - { name: cache, emptyDir: { sizeLimit: {{ .cacheSize }} } }
        - { name: tmp, emptyDir: {} }
        {{- with $root.Values.modelVolume }}
        - {{ merge (dict "name" "models") . | toJson }}
        {{- end }}
        {{- range $folder, $secret := $secrets }}{{ if $secret }}
        - { name: {{ $folder }}, secret: { secretName: {{ $secret | quote }} } }
        {{- end }}{{ end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "dragoman.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "dragoman.selector" $id | nindent 6 }}
{{- end }}

{{/* Takes the root, a Secret's name and a key. Gives what an earlier install made, or a new one. */}}
{{- define "dragoman.generated" -}}
{{- $found := (lookup "v1" "Secret" (first .).Release.Namespace (index . 1)).data | default dict -}}
{{- get $found (last .) | b64dec | default (randAlphaNum 40) -}}
{{- end }}
