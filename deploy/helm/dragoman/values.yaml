# docs/deployment.md explains these. Build the images from deploy/docker, and name your registry.
image:
  registry: ""  # such as registry.example.com/search
  tag: ""  # by default, the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# For every Dragoman container, such as OTEL_EXPORTER_OTLP_ENDPOINT or HF_TOKEN.
env: []

gateway:
  replicas: 2
  http: false  # also serve LibreTranslate's API and the page, on port 5000
  settings: {}  # any of docs/configuration.md, but for the ports and files that the chart sets
  resources:
    requests: { cpu: "1", memory: 512Mi }
    limits: { memory: 1Gi }
  nodeSelector: {}
  tolerations: []

auth:
  # A Secret with the key tokens.toml. With neither this nor `tokens`, one admin token is made.
  existingSecret: ""
  tokens: []  # each with name, secret and, optionally, tenant, right, rate and burst
  enabled: true  # false leaves only mutual TLS, if that is on

tls:
  existingSecret: ""  # with tls.crt and tls.key, as cert-manager writes it
  mutual: false  # callers need a certificate from the Secret's ca.crt

# Each pool has `languages`, a `model` or both, and takes what it leaves out from poolDefaults.
pools:
  firefox:
    languages: [en, de, es, fr, ro]  # or [all]; other pairs go through English
    # registry: /models/firefox  # a folder from `dragoman models pull --into`; by default Mozilla
  # other:
  #   model: Helsinki-NLP/opus-mt-en-de  # or a folder under /models, or a table as in docs/models.md

poolDefaults:
  replicas: 2
  gpu: false  # takes one nvidia.com/gpu for each worker, and the GPU image
  settings: {}
  startupSeconds: 900  # to download and load the models
  cacheSize: 10Gi
  resources:
    requests: { cpu: "2", memory: 1Gi }
    limits: { cpu: "2", memory: 4Gi }  # the number of threads follows the CPU limit
  nodeSelector: {}
  tolerations: []
  autoscaling:
    enabled: false  # needs KEDA, and keda.prometheus
    minReplicas: 1
    maxReplicas: 10
    jobsPerWorker: 100

# Mounted read-only at /models, for a registry, checkpoints, packs and reference sets. Any volume
# source, such as {persistentVolumeClaim: {claimName: models}}.
modelVolume: {}

redis:
  # A Secret with the key `redis`, and optionally `cache_redis` and `records_redis`, each a URL.
  # Then none is bundled.
  existingSecret: ""
  tlsSecret: ""  # mounted at /redis-tls, for the URLs' ssl_ca_certs and the like
  image: redis:7.4
  password: ""  # for the bundled servers; by default one is made
  jobs:  # sentences on their way to workers, in memory only
    maxmemory: 512mb
    resources:
      requests: { cpu: 250m, memory: 256Mi }
      limits: { memory: 768Mi }
  queue:  # glossaries and baselines; under this name, an upgrade keeps their volume
    maxmemory: 512mb
    storage: 2Gi
    storageClassName: ""
    resources:
      requests: { cpu: 50m, memory: 128Mi }
      limits: { memory: 1536Mi }
  cache:
    enabled: true  # false keeps the cache in the jobs' server
    maxmemory: 768mb
    resources:
      requests: { cpu: 100m, memory: 1Gi }
      limits: { memory: 1Gi }

networkPolicy:
  enabled: true
  callers: [{ podSelector: {} }]  # this namespace
  scrapers: [{ namespaceSelector: {} }]  # any namespace

keda:
  prometheus: ""  # such as http://prometheus-operated.monitoring:9090

monitoring:
  enabled: false  # a ServiceMonitor and a PrometheusRule, which need the Prometheus Operator
  labels: {}  # by which your Prometheus selects them
  dashboard: false  # a ConfigMap for Grafana's sidecar
