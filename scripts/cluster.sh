#!/bin/bash
# Runs etcd, Kafka and three nodes on loopback until Ctrl-C. A second run resumes with the same data.
# Usage: cluster.sh PROMSEL KAFKA_JARS FOLDER [OPTION OF promsel serve]...
# PROMSEL_{ETCD,KAFKA,HTTP,THRIFT,HBASE}_PORT move the first port of each kind; 0 is any free one.
set -euo pipefail
promsel=$1 jars=$2 folder=$3
shift 3
service_pids=() node_pids=()
declare -A names # by pid

fail() {
  echo "cluster.sh: $1" >&2
  exit 1
}

# choose_port FIRST STEP prints FIRST + STEP if that is free, and otherwise any port that is.
choose_port() {
  env --ignore-signal=INT python3 -I -S - $(($1 == 0 ? 0 : $1 + $2)) <<'PYTHON'
import socket, sys
try:
    server = socket.create_server(("127.0.0.1", int(sys.argv[1])))
except OSError:
    server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1])
PYTHON
}

# In a session of its own, so that Ctrl-C reaches only this script, which stops the nodes before
# etcd and Kafka. If the script is killed outright, the kernel stops them.
launch() {
  : >"$folder/$1.log"
  setsid setpriv --pdeathsig TERM "${@:2}" </dev/null &>>"$folder/$1.log" 9>&- &
  names[$!]=$1
}

# await NAME PID TEXT waits for TEXT in the log of what was launched.
await() {
  until grep -q "$3" "$folder/$1.log"; do
    kill -0 "$2" 2>/dev/null || fail "$1 did not start:"$'\n'"$(tail -n 5 "$folder/$1.log")"
    sleep 0.05
  done
}

stop() {
  (($# > 0)) || return 0
  kill -TERM "$@" 2>/dev/null || true
  kill -CONT "$@" 2>/dev/null || true
  wait "$@" 2>/dev/null || true
}

stop_all() {
  trap '' INT TERM HUP
  stop "${node_pids[@]}"
  stop "${service_pids[@]}"
}

start_etcd() {
  local first=${PROMSEL_ETCD_PORT:-2379} peer
  etcd=http://127.0.0.1:$(choose_port "$first" 0)
  peer=http://127.0.0.1:$(choose_port "$first" 1)
  launch etcd etcd --name local --data-dir "$folder/etcd" --auto-compaction-retention 1h \
    --listen-client-urls "$etcd" --advertise-client-urls "$etcd" \
    --listen-peer-urls "$peer" --initial-advertise-peer-urls "$peer" --initial-cluster "local=$peer"
  service_pids+=($!)
  await etcd $! 'ready to serve client requests'
  echo "etcd   pid=$! url=$etcd"
}

start_kafka() {
  local first=${PROMSEL_KAFKA_PORT:-9292} controller # Kafka's usual 9092 is node2's thrift1
  kafka=127.0.0.1:$(choose_port "$first" 0)
  controller=$(choose_port "$first" 1)
  launch kafka "$(dirname "$0")/kafka.sh" "$jars" "$folder/kafka" "$kafka" "$controller"
  service_pids+=($!)
  await kafka $! 'Kafka Server started'
  echo "kafka  pid=$! broker=$kafka"
}

# start_node INDEX [OPTION]...
start_node() {
  local name=node$(($1 + 1)) first_hbase=${PROMSEL_HBASE_PORT:-9090} thrift http hbase hbase2
  # One substitution to a command: bash 5.2 misreads a trap that falls between two.
  thrift=$(choose_port "${PROMSEL_THRIFT_PORT:-9190}" "$1")
  http=$(choose_port "${PROMSEL_HTTP_PORT:-9180}" "$1")
  hbase=$(choose_port "$first_hbase" $((2 * $1)))
  hbase2=$(choose_port "$first_hbase" $((2 * $1 + 1)))
  launch "$name" "$promsel" serve --etcd "$etcd" --kafka "$kafka" --name "$name" \
    --data "$folder/$name" --cache-memory 1GiB --thrift-port "$thrift" --http-port "$http" \
    --hbase-port "$hbase" --hbase2-port "$hbase2" "${@:2}"
  node_pids+=($!)
  await "$name" $! '^promsel: cluster name='
  echo "$name  pid=$! $(sed -En 's/^promsel: (ready|hbase) //p' "$folder/$name.log" | paste -sd ' ')"
}

# address NAME thrift|http
address() {
  sed -En "s/^promsel: ready.* $2=(\S+).*/\1/p" "$folder/$1.log"
}

await_settled() {
  until "$promsel" cluster status --etcd "$etcd" --format json | grep '"settled": *true' >/dev/null; do
    for pid in "${service_pids[@]}" "${node_pids[@]}"; do
      kill -0 "$pid" 2>/dev/null || fail "${names[$pid]} ended; see $folder/${names[$pid]}.log"
    done
    sleep 0.1
  done
}

mkdir -p "$folder"
exec 9>"$folder/lock"
flock --nonblock 9 || fail "a cluster is already running in $folder; stop it with Ctrl-C there"
trap stop_all EXIT
trap 'exit 0' INT TERM HUP

start_etcd
start_kafka
"$promsel" cluster init --etcd "$etcd" --shards 6 --replicas 2 >/dev/null
for index in 0 1 2; do start_node "$index" "$@"; done
await_settled

printf -v program %q "$promsel"
writer=$(address node1 thrift)
reader=$(address node2 thrift)
web=$(address node3 http)
cat <<TEXT

The cluster is ready. Its data and logs are in $folder. Try these from another terminal:
  printf 'city,amount\nOslo,10\nLima,7\nOslo,5\n' | $program load trial - --server $writer
  $program query trial --by city --metric 'sum(amount)' --explain --server $reader
  curl http://$web/v1/query -d '{"selector": "trial", "facets": ["city"]}'
  $program cluster status --etcd $etcd
Kill any one node, and the others still answer. Ctrl-C stops them all.
TEXT
while wait -n -p ended 2>/dev/null || [[ -v ended ]]; do
  echo "${names[$ended]} has ended; see $folder/${names[$ended]}.log. The next run starts it again."
done
