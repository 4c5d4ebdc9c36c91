# PostgreSQL, Redis, three nodes and nginx, on http://127.0.0.1:8080:
#
#   export FEEDLOOM_ADMIN_KEY=$(openssl rand -hex 32) ENGINE_PASSWORD=$(openssl rand -hex 16)
#   docker compose up --build

x-node: &node
  build:
    context: ../..
    dockerfile: examples/deploy/Dockerfile
  command: [serve]
  restart: unless-stopped
  environment:
    FEEDLOOM_LISTEN: 0.0.0.0:8080
    FEEDLOOM_ADMIN_KEY: ${FEEDLOOM_ADMIN_KEY:?set it to a secret}
    FEEDLOOM_DATABASE: postgres://feedloom:${ENGINE_PASSWORD:?set it to a secret}@postgres/feedloom
    FEEDLOOM_REDIS: redis://:${ENGINE_PASSWORD}@redis
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_started

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: feedloom
      POSTGRES_PASSWORD: ${ENGINE_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, as the server that sets up a new database listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, feedloom]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${ENGINE_PASSWORD}
      - --save
      - ""
      - --maxmemory
      - 256mb
      - --maxmemory-policy
      - volatile-lru

  node1: *node
  node2: *node
  node3: *node

  nginx:
    image: nginx:stable
    restart: unless-stopped
    # The image's own command sets `daemon` too, which may be set only once.
    command: [nginx]
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    ports:
      - 127.0.0.1:8080:8080
    depends_on: [node1, node2, node3]

volumes:
  database:
