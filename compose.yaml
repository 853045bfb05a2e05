# A replicated Millrace on 127.0.0.1:8000. See docs/cluster.md.
#
#   docker compose up --detach --wait
#   eval "$(docker compose exec -T router millrace secrets env)"
name: millrace

x-container: &container
  image: ${MILLRACE_IMAGE:-millrace:local}
  pull_policy: never # the service "secrets" builds it
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    secrets: {condition: service_completed_successfully}
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

x-health: &health
  interval: 2s
  timeout: 5s
  retries: 15
  start_period: 5m

x-log: &log
  <<: *container
  environment:
    MILLRACE_DATA: /data
    MILLRACE_LISTEN: 0.0.0.0:4222
    MILLRACE_CLUSTER: 0.0.0.0:6222
    MILLRACE_ROUTES: log-1:6222,log-2:6222,log-3:6222
    MILLRACE_HEALTH: 127.0.0.1:8222
    MILLRACE_NATS_PASSWORD_FILE: /secrets/nats-password
    MILLRACE_SUBSCRIBER_PASSWORD_FILE: /secrets/subscriber-password
  healthcheck:
    <<: *health
    test: [CMD, millrace, probe, "http://127.0.0.1:8222/readyz"]

x-service: &service
  <<: *container
  environment:
    MILLRACE_LISTEN: 0.0.0.0:8000
    MILLRACE_NATS: nats://log-1:4222,nats://log-2:4222,nats://log-3:4222
    MILLRACE_NATS_PASSWORD_FILE: /secrets/nats-password
    MILLRACE_CREDENTIALS: /secrets/credentials
    MILLRACE_PARTITIONS: "4"
    MILLRACE_INDEX_READS: ${MILLRACE_INDEX_READS:-eventual}
  healthcheck:
    <<: *health
    test: [CMD, millrace, probe]

services:
  secrets:
    image: ${MILLRACE_IMAGE:-millrace:local}
    build:
      context: .
      args:
        GO_IMAGE: ${MILLRACE_GO_IMAGE:-golang:1.27}
    pull_policy: never
    command: secrets init /secrets
    network_mode: none
    volumes: ["secrets:/secrets"]

  log-1:
    <<: *log
    command: log --name log-1
    volumes: ["log-1:/data", "secrets:/secrets:ro"]
  log-2:
    <<: *log
    command: log --name log-2
    volumes: ["log-2:/data", "secrets:/secrets:ro"]
  log-3:
    <<: *log
    command: log --name log-3
    volumes: ["log-3:/data", "secrets:/secrets:ro"]

  writer-1:
    <<: *service
    command: writer --data /data --advertise writer-1
    volumes: ["writer-1:/data", "secrets:/secrets:ro"]
  writer-2:
    <<: *service
    command: writer --data /data --advertise writer-2
    volumes: ["writer-2:/data", "secrets:/secrets:ro"]

  indexer-1:
    <<: *service
    command: indexer --data /data --advertise indexer-1
    volumes: ["indexer-1:/data", "secrets:/secrets:ro"]
  indexer-2:
    <<: *service
    command: indexer --data /data --advertise indexer-2
    volumes: ["indexer-2:/data", "secrets:/secrets:ro"]

  reader-1:
    <<: *service
    command: reader --data /data --advertise reader-1
    volumes: ["reader-1:/data", "secrets:/secrets:ro"]
  reader-2:
    <<: *service
    command: reader --data /data --advertise reader-2
    volumes: ["reader-2:/data", "secrets:/secrets:ro"]

  router:
    <<: *service
    command: reader --advertise router
    volumes: ["secrets:/secrets:ro"]
    ports: ["127.0.0.1:${MILLRACE_PORT:-8000}:8000"]

volumes:
  secrets:
  log-1:
  log-2:
  log-3:
  writer-1:
  writer-2:
  indexer-1:
  indexer-2:
  reader-1:
  reader-2:
