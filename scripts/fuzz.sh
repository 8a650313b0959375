#!/bin/bash
# Runs fuzz targets one after another, and prints what each got. It keeps each one's corpus, log and
# faults in FOLDER/TARGET, and goes on from that corpus the next time.
# Usage: fuzz.sh FUZZER FOLDER SECONDS [TARGET...]
set -euo pipefail
fuzzer=$1 folder=$2 seconds=$3
targets=("${@:4}")
((${#targets[@]} > 0)) || mapfile -t targets < <("$fuzzer")

export G_SLICE=always-malloc ASAN_OPTIONS=handle_abort=1:handle_sigtrap=1 UBSAN_OPTIONS=print_stacktrace=1
TIMEFORMAT='%1U %1S'
status=0
for target in "${targets[@]}"; do
  work=$folder/$target
  mkdir -p "$work/corpus" "$work/tmp"
  outcome="no fault"
  if ! times=$({ time FUZZ_TARGET=$target FUZZ_CORPUS=$work/corpus TMPDIR=$work/tmp "$fuzzer" \
    -max_total_time="$seconds" -max_len=4096 -timeout=30 -print_final_stats=1 -entropic_scale_per_exec_time=1 \
    -artifact_prefix="$work/" "$work/corpus" &>"$work/log"; } 2>&1); then
    outcome="FAULT, see $work/log"
    status=1
  fi
  rm -rf "$work/tmp"
  awk -v target="$target" -v times="$times" -v outcome="$outcome" '
    /^stat::number_of_executed_units/ { runs = $2 }
    END { split(times, t); printf "%-10s %10d runs %7.1f processor seconds  %s\n", target, runs, t[1] + t[2], outcome }
  ' "$work/log"
done
exit $status
