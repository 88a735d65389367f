# ../README.md has the set-up. The ports are open to this machine only.
name: sisobus

x-confined: &confined
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  logging: {driver: local}

services:
  hub:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    image: sisobus
    pull_policy: build
    # The lease names it. With a new name, a new container would wait for the old one's lease to end.
    hostname: hub
    environment:
      SISOBUS_REDIS_URL: redis://:${REDIS_PASSWORD:?Put it in .env; see deploy/README.md}@redis:6379
      SISOBUS_ARCHIVE: /archive
      SISOBUS_LISTEN: 0.0.0.0:8443
      SISOBUS_PUBLIC_HOSTS: localhost,hub
      SISOBUS_TLS_CERT: /data/hub.pem
      SISOBUS_PAGER_URL: ${SISOBUS_PAGER_URL:-off}
      SCRAPE_FOLDER: /scrape
    ports: ["127.0.0.1:8443:8443"]
    volumes: ["data:/data", "archive:/archive", "home:/home/sisobus", "work:/work", "scrape:/scrape"]
    networks: [default, store]
    stop_grace_period: 45s
    depends_on:
      redis: {condition: service_healthy}

  redis:
    <<: *confined
    image: valkey/valkey:8.1
    user: valkey
    read_only: true
    command:
      - valkey-server
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --aof-load-truncated
      - "no"
      - --aof-use-rdb-preamble
      - "no"
      - --maxmemory-policy
      - noeviction
      - --save
      - ""
      - --requirepass
      - ${REDIS_PASSWORD:?Put it in .env; see deploy/README.md}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: ["CMD-SHELL", "valkey-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 5m
    volumes: ["redis:/data"]
    networks: [store]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - scrape:/etc/prometheus/scrape:ro
      - prometheus:/prometheus
    # The hub must be the first to mount `scrape`, which then gets its owner from the hub's image.
    depends_on:
      hub: {condition: service_healthy}

  grafana:
    <<: *confined
    image: grafana/grafana:11.6.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Put it in .env; see deploy/README.md}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/sisobus.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ../grafana/datasources.yml:/etc/grafana/provisioning/datasources/sisobus.yml:ro
      - ../grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/sisobus.yml:ro
      - ../grafana/sisobus.json:/etc/grafana/dashboards/sisobus.json:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

networks:
  default:
  store: {internal: true}

volumes:
  archive:
  data:
  grafana:
  home:
  prometheus:
  redis:
  scrape:
  work:
