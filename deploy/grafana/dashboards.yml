apiVersion: 1
providers:
  - name: sisobus
    type: file
    options:
      path: /etc/grafana/dashboards
