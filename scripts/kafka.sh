#!/bin/bash
# Becomes a lone Kafka broker, tuned to start quickly: for trials and tests, not for production.
# It is ready when it prints "Kafka Server started". `install.sh kafka VENV` fills VENV/kafka.
# Usage: kafka.sh JARS FOLDER HOST:PORT CONTROLLER_PORT [SETTING=VALUE]...
set -euo pipefail
jars=$1 folder=$2 address=$3 controller=127.0.0.1:$4
shift 4

random_id() {
  head -c 16 /dev/urandom | base64 | tr '+/' 'AB' | tr -d =
}

mkdir -p "$folder/data"
# All that a broker needs of `kafka-storage.sh format`, which takes seconds.
[[ -s $folder/data/meta.properties ]] || cat >"$folder/data/meta.properties" <<TEXT
version=1
node.id=1
cluster.id=$(random_id)
directory.id=$(random_id)
TEXT

cat >"$folder/server.properties" <<TEXT
process.roles=broker,controller
node.id=1
log.dirs=$folder/data
listeners=PLAINTEXT://$address,CONTROLLER://$controller
controller.listener.names=CONTROLLER
controller.quorum.voters=1@$controller
auto.create.topics.enable=false
offsets.topic.replication.factor=1
log.cleaner.dedupe.buffer.size=2097152
# After a crash, the broker cannot register again until its old session has run out.
broker.heartbeat.interval.ms=200
broker.session.timeout.ms=2000
$(printf '%s\n' "$@")
TEXT

exec java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData \
  -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote \
  -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
  -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info \
  -cp "$jars/*" kafka.Kafka "$folder/server.properties"
