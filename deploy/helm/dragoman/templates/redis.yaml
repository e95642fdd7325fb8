{{- if not .Values.redis.existingSecret }}
{{- $name := include "dragoman.name" . }}
{{- $redis := .Values.redis }}
{{- $password := $redis.password | default (include "dragoman.generated" (list . (printf "%s-redis" $name) "password")) }}
{{- $login := printf "redis://:%s@%s" (urlquery $password | replace "+" "%20") $name }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "dragoman.metadata" (list . "redis") | nindent 2 }}
data:
  password: {{ b64enc $password }}
  redis.conf: {{ printf "requirepass %q\n" $password | b64enc }}
  redis: {{ printf "%s-jobs:6379/0" $login | b64enc }}
  records_redis: {{ printf "%s-queue:6379/0" $login | b64enc }}
  {{- if $redis.cache.enabled }}
  cache_redis: {{ printf "%s-cache:6379/0" $login | b64enc }}
  {{- end }}
{{- range $role := $redis.cache.enabled | ternary (list "jobs" "queue" "cache") (list "jobs" "queue") }}
{{- $id := list $ $role }}
{{- $values := get $redis $role }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "dragoman.metadata" $id | nindent 2 }}
spec:
  selector:
    {{- include "dragoman.selector" $id | nindent 4 }}
  ports: [{ name: redis, port: 6379, targetPort: redis }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "dragoman.metadata" $id | nindent 2 }}
spec:
  serviceName: {{ $name }}-{{ $role }}
  replicas: 1
  selector:
    matchLabels:
      {{- include "dragoman.selector" $id | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dragoman.selector" $id | nindent 8 }}
        dragoman/role: redis
      annotations:
        checksum/password: {{ sha256sum $redis.password | quote }}
    spec:
      {{- include "dragoman.podSecurity" $ | nindent 6 }}
      containers:
        - name: redis
          image: {{ $redis.image }}
          command: [redis-server, /secret/redis.conf]
          {{- /* Only the server of glossaries and baselines persists, so callers' text reaches no disk. */}}
          {{- $own := list "--appendonly" (eq $role "queue" | ternary "yes" "no") "--maxmemory-policy" (eq $role "cache" | ternary "allkeys-lru" "noeviction") }}
          args: {{ concat (list "--port" "6379" "--dir" "/data" "--save" "" "--maxmemory" $values.maxmemory) $own | toJson }}
          env:
            - name: REDISCLI_AUTH
              valueFrom: { secretKeyRef: { name: {{ $name }}-redis, key: password } }
          ports: [{ name: redis, containerPort: 6379 }]
          readinessProbe:
            exec: { command: [redis-cli, -e, -p, "6379", ping] }
            periodSeconds: 3
            timeoutSeconds: 3
          livenessProbe:
            tcpSocket: { port: redis }
          resources: {{ toJson $values.resources }}
          {{- include "dragoman.containerSecurity" $ | nindent 10 }}
          volumeMounts:
            - { name: secret, mountPath: /secret, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - { name: secret, secret: { secretName: {{ $name }}-redis } }
  {{- if ne $role "queue" }}
        - { name: data, emptyDir: {} }
  {{- else }}
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storageClassName }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources: { requests: { storage: {{ $values.storage }} } }
  {{- end }}
{{- end }}
{{- end }}
