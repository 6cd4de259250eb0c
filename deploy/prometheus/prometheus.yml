global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]

scrape_configs:
  - job_name: foreshock
    authorization: {credentials_file: /run/secrets/foreshock_token}
    dns_sd_configs: [{names: [workers], type: A, port: 8750}]
