# In this folder: echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env && docker compose up
# n8n reaches the desk at http://supportdesk:8000, and the desk reaches n8n at http://n8n:5678.
name: supportdesk

services:
  supportdesk:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      DATABASE_URL: postgresql://supportdesk:${POSTGRES_PASSWORD:?Put one in .env}@postgres/supportdesk
      SUPPORTDESK_URL: ${SUPPORTDESK_URL:-http://localhost:8000}
      EMAIL_URL: ${EMAIL_URL:-}
      EMAIL_FROM: ${EMAIL_FROM:-supportdesk@localhost}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["supportdesk:/data"] # The keys and the erasure list.
    depends_on:
      postgres: { condition: service_healthy }
    init: true
    restart: unless-stopped
    stop_grace_period: 11m # A mail server may take ten minutes over a reply that is on its way.

  postgres:
    image: postgres:17
    # Failed statements and their details would put customers' text in the log.
    command: postgres -c random_page_cost=1.1 -c jit=off -c log_min_error_statement=panic -c log_error_verbosity=terse
    environment:
      POSTGRES_USER: supportdesk
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put one in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=supportdesk"]
      interval: 5s
      retries: 20
    restart: unless-stopped

  n8n:
    image: n8nio/n8n:2.41.1
    ports: ["127.0.0.1:5678:5678"]
    volumes: ["n8n:/home/node/.n8n"]
    restart: unless-stopped

volumes:
  supportdesk:
  postgres:
  n8n:
