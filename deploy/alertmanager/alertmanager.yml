# Alerts show at http://127.0.0.1:9093. To reach a person, add a destination to the receiver.
route:
  receiver: on-call
  group_by: [alertname, app]

receivers:
  - name: on-call
