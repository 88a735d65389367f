# docs/metrics.md has the set-up. Paths are relative to this file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: sisobus
    authorization:
      # From `sisobus token create prometheus --scope metrics`.
      credentials_file: sisobus.token
    static_configs:
      # The hub picks any free port unless it is started with SISOBUS_PORT=7410.
      - targets: ["127.0.0.1:7410"]
