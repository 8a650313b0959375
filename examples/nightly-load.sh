#!/bin/bash
# Loads one day's sales into a server. Running it again is safe: the same export changes nothing,
# and a corrected one replaces that day alone, with any online writes to it.
#
# Usage: nightly-load.sh HOST[:PORT] FOLDER [DAY]      DAY is like 2025-11-14; yesterday by default
#
# FOLDER holds sales-DAY.csv, and sales-DAY.totals, which the exporter writes last. That has lines
# such as count=1200 and sum(amount)=48210.75, and the load is published only if they all hold.
#
# promsel itself reads PROMSEL_TOKEN, which must allow writes, and PROMSEL_TLS_CA.
#
# Exits 0 once the day is loaded, 75 if a later run may work, and otherwise needs a person.
set -euo pipefail
readonly try_again=75 attempts=${ATTEMPTS:-5} pause_s=${PAUSE_S:-60}

fail() {
  echo "nightly-load: $2" >&2
  exit "$1"
}

(($# == 2 || $# == 3)) || fail 2 "usage: nightly-load.sh HOST[:PORT] FOLDER [DAY]"
server=$1 day=${3:-$(date --date=yesterday +%F)}
sales=$2/sales-$day.csv totals=$2/sales-$day.totals

[[ -e $totals ]] || fail $try_again "there is no $totals yet, so the export has not finished"
expectations=()
while IFS=$' \t\r' read -r line || [[ -n $line ]]; do
  [[ -z $line ]] || expectations+=(--expect "$line")
done <"$totals"
((${#expectations[@]} > 0)) || fail 1 "$totals is empty; it needs a line such as count=1200"

# Without an id, a repeat would undo the refunds, deletes and purges made since the first run.
digest=$(sha256sum <"$sales")
load_id=$day-${digest:0:16}

for ((attempt = 1; ; attempt++)); do
  status=0
  # With --partition, a stray row of another day is an error, and cannot replace that day.
  # With --type, an amount that is not money is an error too, even on the first night.
  promsel load sales "$sales" --server "$server" --key order_id --partition-by day \
    --type 'amount=decimal(2)' --partition "$day" --load-id "$load_id" "${expectations[@]}" ||
    status=$?
  ((status == try_again && attempt < attempts)) || exit $status
  echo "nightly-load: trying again in ${pause_s}s" >&2
  sleep "$pause_s"
done
