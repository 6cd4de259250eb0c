# The whole stack on one machine. See docs/operations.md. Secrets come from .env, and have no defaults.
name: foreshock

x-worker: &worker
  restart: unless-stopped
  depends_on:
    kafka: {condition: service_healthy}
    postgres: {condition: service_healthy}
  environment:
    FORESHOCK_KAFKA: kafka:19092
    FORESHOCK_STORE: postgresql://foreshock@postgres/foreshock
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    FORESHOCK_HOST: 0.0.0.0
    FORESHOCK_TOKEN: ${FORESHOCK_TOKEN:?set FORESHOCK_TOKEN in .env}
    FORESHOCK_NOTIFY: alertmanager://alertmanager:9093 ${FORESHOCK_NOTIFY:-}
    FORESHOCK_PUBLIC_URL: ${FORESHOCK_PUBLIC_URL:-}
  # foreshock.toml, and the keys and folders that it names.
  volumes: ["./deploy/foreshock:/etc/foreshock:ro"]
  working_dir: /etc/foreshock
  networks:
    default:
      # Prometheus finds every worker under this name.
      aliases: [workers]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://localhost:8750/readyz')"]
    interval: 15s
    start_period: 60s

services:
  worker:
    <<: *worker
    build: .
    deploy:
      replicas: ${WORKERS:-2}
    ports: ["127.0.0.1:8750-8757:8750"]

  worker-gpu:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args: {EXTRA: gpu}
    command: [run, --device, cuda]
    ports: ["127.0.0.1:8758:8750"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:19092"]
      interval: 15s
      start_period: 60s

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: foreshock
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, localhost, -U, foreshock]
      interval: 5s
      start_period: 30s

  prometheus:
    image: prom/prometheus:v3.13.1
    restart: unless-stopped
    secrets: [foreshock_token]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  alertmanager:
    image: prom/alertmanager:v0.34.0
    restart: unless-stopped
    configs: [{source: alertmanager, target: /etc/alertmanager/alertmanager.yml}]
    volumes: ["alertmanager:/alertmanager"]
    ports: ["127.0.0.1:9093:9093"]

  grafana:
    image: grafana/grafana:13.2.3
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD in .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/apps.json
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

configs:
  # It pages for apps and for the monitor itself, so its receiver has no default. Each is one line of its YAML.
  alertmanager:
    content: |
      route:
        receiver: warnings
        group_by: [alertname, app]
        routes: [{matchers: [severity=critical], receiver: on-call}]
      receivers:
        - name: on-call
          ${ON_CALL_RECEIVER:?set ON_CALL_RECEIVER in .env, as docs/operations.md shows}
        - name: warnings
          ${WARNINGS_RECEIVER:-}

secrets:
  foreshock_token: {environment: FORESHOCK_TOKEN}

volumes: {kafka: {}, postgres: {}, prometheus: {}, alertmanager: {}, grafana: {}}
