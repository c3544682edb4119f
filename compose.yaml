# ModelRank on PostgreSQL. Put POSTGRES_PASSWORD and the models' keys in .env beside this file.
name: modelrank

x-worker: &worker
  build: .
  init: true
  restart: unless-stopped
  # Longer than run.shutdown_seconds, so that calls in flight can finish.
  stop_grace_period: 90s
  env_file: .env
  environment:
    MODELRANK_DATABASE_URL: postgresql://modelrank@database/modelrank
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
  volumes:
    - home:/data
  depends_on:
    database:
      condition: service_healthy

services:
  fleet:
    <<: *worker
    # A new container keeps the worker's name, and so takes up its work at once.
    hostname: fleet
    # In a container the site listens beyond loopback, so /fleet needs public = false under [site].
    ports:
      - 127.0.0.1:8000:8000

  # More of the same, without a published site: docker compose up -d --scale worker=2
  worker:
    <<: *worker
    scale: 0

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: modelrank
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, modelrank]
      interval: 5s
      retries: 20

volumes:
  home:
  database:
