{{- if .Values.monitoring.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "dragoman.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  {{- /* Redis pods match too, but have no port of this name. */}}
  selector:
    {{- include "dragoman.selector" (list . "") | nindent 4 }}
  ports: [{ name: metrics, port: 9464, targetPort: metrics }]
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "dragoman.metadata" (list . "") | nindent 2 }}
    {{- range $label, $value := .Values.monitoring.labels }}
    {{ $label }}: {{ $value | quote }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "dragoman.selector" (list . "metrics") | nindent 6 }}
  endpoints: [{ port: metrics, interval: 15s }]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "dragoman.metadata" (list . "") | nindent 2 }}
    {{- range $label, $value := .Values.monitoring.labels }}
    {{ $label }}: {{ $value | quote }}
    {{- end }}
spec:
  {{- /* Held to this namespace, so that two releases do not record the same series. */}}
  {{- $scope := printf "${1}{namespace=%q," .Release.Namespace }}
  {{- $rules := regexReplaceAll "(dragoman[_:][a-z_:0-9]+)\\{" (.Files.Get "files/rules.yaml") $scope }}
  {{- $rules | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "dragoman.metadata" (list . "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  dragoman.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
