{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- range $role := list "gateway" "worker" "redis" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "dragoman.metadata" (list $ $role) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "dragoman.selector" (list $ "") | nindent 6 }}
      dragoman/role: {{ $role }}
  policyTypes: [Ingress]
  {{- /* An empty `from` would let in everyone, so a rule with no peers is left out. */}}
  ingress:
    {{- if eq $role "redis" }}
    - ports: [{ port: 6379 }]
      from:
        - podSelector:
            matchLabels:
              {{- include "dragoman.selector" (list $ "") | nindent 14 }}
    {{- else if $policy.scrapers }}
    - { ports: [{ port: 9464 }], from: {{ toJson $policy.scrapers }} }
    {{- end }}
    {{- if and (eq $role "gateway") $policy.callers }}
    - { ports: [{ port: 50051 }, { port: 5000 }], from: {{ toJson $policy.callers }} }
    {{- end }}
{{- end }}
{{- end }}
