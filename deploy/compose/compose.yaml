# For one machine: docker compose -f deploy/compose/compose.yaml up --build
# There is no authentication, so every port is published on loopback only.
name: dragoman

x-dragoman: &dragoman
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on: [queue, cache, records]

services:
  gateway:
    <<: *dragoman
    build: { context: ../.., dockerfile: deploy/docker/Dockerfile, target: gateway }
    environment:
      DRAGOMAN_REDIS: redis://queue:6379/0
      DRAGOMAN_CACHE_REDIS: redis://cache:6379/0
      DRAGOMAN_RECORDS_REDIS: redis://records:6379/0
      DRAGOMAN_HTTP_PORT: "5000"
      DRAGOMAN_ALLOW_UNAUTHENTICATED: "true"
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:5000:5000"]

  worker:
    <<: *dragoman
    build: { context: ../.., dockerfile: deploy/docker/Dockerfile, target: worker-cpu }
    command: [worker, --languages, "en,de,es,fr,ro"]
    environment:
      DRAGOMAN_REDIS: redis://queue:6379/0
    volumes: ["models:/cache"]

  queue:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]

  # Glossaries and baselines. Only this server persists, so callers' text reaches no disk.
  records:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["queue:/data"]  # under this name, an upgrade keeps the volume

  cache:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --save, "", --maxmemory, 512mb, --maxmemory-policy, allkeys-lru]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../helm/dragoman/files/rules.yaml:/etc/prometheus/rules.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dragoman.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/dragoman.yaml:ro
      - ../helm/dragoman/files/dashboard.json:/etc/grafana/dashboards/dragoman.json:ro

volumes:
  models:
  prometheus:
  queue:
