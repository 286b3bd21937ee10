# export POSTGRES_PASSWORD=$(openssl rand -hex 24)     keep it: the database is made with it
# docker compose -f deploy/compose.yaml run --rm api keys create
# docker compose -f deploy/compose.yaml up -d --scale worker=2
name: dpvar

x-dpvar: &dpvar
  image: dpvar
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Uploads are unpacked in /tmp, so it is on disk and not in memory.
  volumes: ["data:/data", /tmp]
  environment:
    DPVAR_BROKER_URL: redis://redis:6379/0
    DPVAR_DATABASE_URL: postgresql://dpvar:${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}@postgres/dpvar
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  api:
    <<: *dpvar
    command: [serve, --host, 0.0.0.0]
    # The API speaks plain HTTP. Put a proxy with TLS in front of it.
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 30s

  worker:
    <<: *dpvar
    command: [worker, --concurrency, "2"]
    stop_grace_period: 2m

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: dpvar
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, dpvar]
      interval: 5s

volumes:
  data:
  redis:
  postgres:
