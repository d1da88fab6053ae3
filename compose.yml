# Run deploy/make-secrets once, then: docker compose up --scale worker=4
# See Backbeat's docs/compose.md.

x-environment: &environment
  BACKBEAT_DATABASE_URL: postgresql://backbeat:${POSTGRES_PASSWORD:?run deploy/make-secrets first}@postgres:5432/backbeat
  BACKBEAT_BROKER_URL: redis://:${REDIS_PASSWORD:?run deploy/make-secrets first}@redis:6379/0
  BACKBEAT_SECRET_KEY: ${SECRET_KEY:?run deploy/make-secrets first}
  BACKBEAT_DAGS_FOLDER: /dags
  # Where `backbeat health` asks, on the container's own loopback.
  BACKBEAT_HEALTH_PORT: "8974"
  BACKBEAT_LOG_FORMAT: ${LOG_FORMAT:-}
  BACKBEAT_RETENTION_DAYS: ${RETENTION_DAYS:-}

x-service: &service
  build:
    context: ${SOURCE:-.}
    dockerfile: deploy/Dockerfile
    args:
      PROVIDERS: ${PROVIDERS:-}
      REQUIREMENTS: ${REQUIREMENTS:-}
  init: true
  restart: unless-stopped
  environment: *environment
  volumes:
    - ${DAGS_FOLDER:-./examples/dags}:/dags:ro
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-check: &check
  interval: 30s
  timeout: 10s
  retries: 3
  start_period: 30s

x-quick-check: &quick-check
  interval: 2s
  timeout: 5s
  retries: 30

services:
  postgres:
    image: postgres:17
    user: postgres
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: backbeat
      POSTGRES_DB: backbeat
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/make-secrets first}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *quick-check
      # Over TCP, because the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --quiet, --host, 127.0.0.1, --username, backbeat]

  redis:
    image: redis:8
    user: redis
    # The password goes in on standard input, to stay out of `ps`. Nothing is saved: Postgres is the only truth.
    entrypoint:
      - sh
      - -c
      - |
        exec redis-server - "$$@" <<END
        requirepass $$REDISCLI_AUTH
        END
      - redis
    command: [--save, "", --appendonly, "no", --maxmemory-policy, noeviction]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/make-secrets first}
    healthcheck:
      <<: *quick-check
      test: [CMD, redis-cli, -e, ping]

  migrate:
    <<: *service
    command: [backbeat, db, migrate]
    restart: on-failure
    depends_on:
      postgres:
        condition: service_healthy

  scheduler:
    <<: *service
    command: [backbeat, scheduler]
    healthcheck:
      <<: *check
      test: [CMD, backbeat, health, scheduler]

  worker:
    <<: *service
    command: [backbeat, worker, --concurrency, "${WORKER_CONCURRENCY:-4}"]
    # A worker that is told to stop finishes its tasks first.
    stop_grace_period: 10m
    healthcheck:
      <<: *check
      test: [CMD, backbeat, health, worker]

  webserver:
    <<: *service
    command: [backbeat, webserver, --host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *environment
      BACKBEAT_FLOWER_URL: http://127.0.0.1:${FLOWER_PORT:-5555}
    ports:
      - 127.0.0.1:${WEB_PORT:-8080}:8080
    healthcheck:
      <<: *check
      test: [CMD, backbeat, health, webserver]

  flower:
    <<: *service
    command: [backbeat, flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *environment
      FLOWER_BASIC_AUTH: admin:${FLOWER_PASSWORD:?run deploy/make-secrets first}
    ports:
      - 127.0.0.1:${FLOWER_PORT:-5555}:5555
    healthcheck:
      <<: *check
      test: [CMD, backbeat, health, flower]

volumes:
  postgres:
