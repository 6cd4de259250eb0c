apiVersion: 1
providers:
  - name: Foreshock
    folder: Foreshock
    type: file
    allowUiUpdates: false
    options: {path: /etc/grafana/dashboards}
