global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: sisobus
    scheme: https
    # The hub's container writes both files.
    tls_config: {ca_file: scrape/hub.crt}
    authorization: {credentials_file: scrape/sisobus.token}
    static_configs:
      - targets: ["hub:8443"]
