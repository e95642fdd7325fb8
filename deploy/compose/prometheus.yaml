global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yaml]
scrape_configs:
  # By DNS, so that `docker compose up --scale worker=3` is found too.
  - job_name: dragoman-gateway
    dns_sd_configs: [{ names: [gateway], type: A, port: 9464 }]
  - job_name: dragoman-worker
    dns_sd_configs: [{ names: [worker], type: A, port: 9464 }]
