#!/bin/bash
# Loads a million generated sales, asks a few questions, and serves the table until Ctrl-C.
# Usage: demo.sh BUILD [OPTION OF promsel serve]...
set -euo pipefail
build=$1
shift
promsel=$build/promsel data=$build/demo/data sales=$build/demo/sales.csv

# Prints a command as it would be typed.
show() {
  local word line='$'
  for word; do
    [[ $word =~ ^[[:alnum:]_./=,:-]+$ ]] && line+=" $word" || line+=" '$word'"
  done
  echo "$line"
}

step() {
  printf '\n# %s\n' "$1"
  show "$promsel" "${@:2}" --data "$data"
  "$promsel" "${@:2}" --data "$data"
}

# Passes the server's messages on, and names the page once its port is known.
announce_page() {
  local line address
  trap '' INT TERM # to pass on the last ones too
  while IFS= read -r line; do
    echo "$line" >&2
    [[ $line =~ ^promsel:\ ready.*\ http=([^ ]+) ]] && address=${BASH_REMATCH[1]}
    if [[ $line == 'promsel: hbase '* ]]; then
      printf '\n# Open the filter page: http://%s/\n' "$address"
    fi
  done
}

mkdir -p "$build/demo"
"$build/tests/bench/generate" sales --records 1000000 --days 30 >"$sales"

step "Load a million sales. Column types are inferred." \
  load sales "$sales" --key sale_id --partition-by day --cluster-by category
step "What did black or silver laptops with Bluetooth bring in?" \
  query 'sales{category="laptop", color=["black","silver"], bluetooth="yes"}' \
  --metric count --metric 'sum(amount)' --metric 'median(price)'
step "The five best brands among phones under 100." \
  query 'sales{category="phone", price<100}' --by brand --metric 'sum(amount)' \
  --metric 'count_distinct(buyer_id)' --limit 5
step "A filter panel in one call: each facet is counted without its own ticks." \
  query 'sales{category="tablet", color="blue", channel="app"}' --facet color --facet channel \
  --facet-limit 4

cat <<TEXT

# Serve the table until Ctrl-C. With the default ports, try these from another terminal:
#   $promsel query 'sales{color="red"}' --by 'week(day)' --server 127.0.0.1
#   curl http://127.0.0.1:9180/v1/query --json '{"selector": "sales", "facets": ["region"]}'
TEXT
show "$promsel" serve --data "$data" "$@"
exec "$promsel" serve --data "$data" "$@" 2> >(announce_page)
