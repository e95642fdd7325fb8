apiVersion: 1
providers:
  - { name: Dragoman, type: file, options: { path: /etc/grafana/dashboards } }
