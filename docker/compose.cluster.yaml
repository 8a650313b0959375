# etcd, Kafka and three nodes: docker compose -f docker/compose.cluster.yaml up --build
# The nodes ask for no tokens, so only their ports are published, and only on loopback.
name: promsel-cluster

x-node: &node
  build: &promsel {context: .., dockerfile: docker/Dockerfile}
  depends_on:
    init: {condition: service_completed_successfully}
    kafka: {condition: service_started}
  restart: unless-stopped
  stop_grace_period: 20s

services:
  etcd:
    build: {context: .., dockerfile: docker/Dockerfile, target: etcd}
    command: >-
      --name etcd --data-dir /var/lib/etcd/data --auto-compaction-retention 1h
      --listen-client-urls http://0.0.0.0:2379 --advertise-client-urls http://etcd:2379
      --listen-peer-urls http://127.0.0.1:2380 --initial-advertise-peer-urls http://127.0.0.1:2380
      --initial-cluster etcd=http://127.0.0.1:2380
    volumes: ["etcd:/var/lib/etcd"]
    restart: unless-stopped

  kafka:
    build: {context: .., dockerfile: docker/Dockerfile, target: kafka}
    command: kafka:9092 9093 # the broker's address, and its controller's port
    volumes: ["kafka:/var/lib/kafka"]
    restart: unless-stopped

  # It runs at every start, and changes nothing after the first.
  init:
    build: *promsel
    command: cluster init --etcd http://etcd:2379 --shards 6 --replicas 2
    depends_on:
      etcd: {condition: service_healthy}
    healthcheck: {disable: true}

  # The three share one machine, so none takes the default cache, a quarter of its memory.
  node1:
    <<: *node
    command: >-
      serve --etcd http://etcd:2379 --name node1 --advertise node1 --listen 0.0.0.0 --insecure
      --kafka kafka:9092 --cache-memory 1GiB
    ports: ["127.0.0.1:9180:9180", "127.0.0.1:9190:9190", "127.0.0.1:9090:9090", "127.0.0.1:9091:9091"]
    volumes: ["node1:/var/lib/promsel"]

  node2:
    <<: *node
    command: >-
      serve --etcd http://etcd:2379 --name node2 --advertise node2 --listen 0.0.0.0 --insecure
      --kafka kafka:9092 --cache-memory 1GiB
    ports: ["127.0.0.1:9181:9180", "127.0.0.1:9191:9190", "127.0.0.1:9092:9090", "127.0.0.1:9093:9091"]
    volumes: ["node2:/var/lib/promsel"]

  node3:
    <<: *node
    command: >-
      serve --etcd http://etcd:2379 --name node3 --advertise node3 --listen 0.0.0.0 --insecure
      --kafka kafka:9092 --cache-memory 1GiB
    ports: ["127.0.0.1:9182:9180", "127.0.0.1:9192:9190", "127.0.0.1:9094:9090", "127.0.0.1:9095:9091"]
    volumes: ["node3:/var/lib/promsel"]

volumes:
  etcd:
  kafka:
  node1:
  node2:
  node3:
