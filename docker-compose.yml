# Put the three secrets in a file named .env beside this one: see docs/deployment.md.
name: spanmill

x-spanmill: &spanmill
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    SPANMILL_URL: ${SPANMILL_URL:-http://127.0.0.1:8000}
    SPANMILL_PROXIES: "${SPANMILL_PROXIES:-}"
    SPANMILL_SECRET_KEY: ${SPANMILL_SECRET_KEY:?set it in .env, to a long random string}
    DATABASE_URL: postgres://spanmill:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/spanmill
    REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379/0
  volumes:
    - data:/data
    - models:/models
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

x-often: &often
  interval: 10s
  timeout: 5s
  retries: 5
  start_period: 60s

x-worker-health: &worker-health
  <<: *often
  test: [CMD, sh, -c, "find /tmp/alive -mmin -1 | grep -q ."]

services:
  web:
    <<: *spanmill
    command: [spanmill, web, --host, 0.0.0.0, --port, "8000", --quiet]  # no link in the log
    ports:
      - ${SPANMILL_LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      <<: *often
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/health")

  files:
    <<: *spanmill
    command: [spanmill, worker, --queues, files, --alive-file, /tmp/alive]
    healthcheck: *worker-health

  models:
    <<: *spanmill
    command: [spanmill, worker, --queues, models, --alive-file, /tmp/alive]
    healthcheck: *worker-health

  training:
    <<: *spanmill
    command: [spanmill, worker, --queues, training, --alive-file, /tmp/alive]
    healthcheck: *worker-health

  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: spanmill
      POSTGRES_DB: spanmill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, spanmill]

  # It needs no volume: jobs are rows in PostgreSQL, and a lost message is sent again.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    healthcheck:
      <<: *often
      test: [CMD, sh, -c, "redis-cli ping | grep -q PONG"]

volumes:
  data:
  models:
  postgres:
