# PostgreSQL, four workers, Prometheus and Grafana. Put your sources in deploy/unstale.toml, and then:
#   UNSTALE_TOKEN=... POSTGRES_PASSWORD=... docker compose -f deploy/compose.yaml up
name: unstale

services:
  postgres:
    image: pgvector/pgvector:pg18
    environment:
      POSTGRES_USER: unstale
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: [store:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, -U, unstale, -h, 127.0.0.1]
      interval: 2s
      retries: 30
    restart: unless-stopped

  worker:
    build: { context: .., dockerfile: deploy/Dockerfile }
    deploy: { replicas: 4 }
    depends_on: { postgres: { condition: service_healthy } }
    environment:
      UNSTALE_STORE: postgres://unstale:${POSTGRES_PASSWORD}@postgres/unstale
      UNSTALE_TOKEN: ${UNSTALE_TOKEN:?make one with openssl rand -hex 24}
    volumes: [./unstale.toml:/index/unstale.toml:ro]
    # Replicas that share a range of ports can clash, so Docker picks each one's. To see the first:
    #   docker compose -f deploy/compose.yaml port --index 1 worker 7878
    ports: ["127.0.0.1::7878"]
    init: true
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
    secrets: [token]
    ports: [127.0.0.1:9090:9090]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/unstale.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/unstale.json:ro
    ports: [127.0.0.1:3000:3000]
    restart: unless-stopped

secrets:
  token: { environment: UNSTALE_TOKEN }

volumes:
  store:
