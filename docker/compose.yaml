# One server: docker compose -f docker/compose.yaml up --build
# It asks for no tokens, so the ports are published on loopback only.
name: promsel

services:
  promsel:
    build: {context: .., dockerfile: docker/Dockerfile}
    ports:
      - "127.0.0.1:9180:9180" # HTTP
      - "127.0.0.1:9190:9190" # Selector
      - "127.0.0.1:9090:9090" # HBase thrift1
      - "127.0.0.1:9091:9091" # HBase thrift2
    volumes: ["data:/var/lib/promsel"]
    restart: unless-stopped
    stop_grace_period: 20s

volumes:
  data:
