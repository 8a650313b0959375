#!/bin/bash
# Builds and runs the concurrent tests, in a build that is configured for ThreadSanitizer.
# Usage: run.sh BUILD VENV [PYTEST_ARGUMENT...]
set -euo pipefail
build=$(realpath "$1") venv=$(realpath "$2")
shift 2
cd "$(dirname "$0")/../.."
export PROMSEL_BIN=$build/promsel
export G_SLICE=always-malloc # GLib's own allocator would pass blocks between threads unseen

units=(test-{cache,coordinator,etcd,kafka,live,memo,mirror,port,view-errands})
cmake --build "$build" --target promsel faults "${units[@]}"
pattern=$(printf '|^%s$' "${units[@]}")
ctest --test-dir "$build" --output-on-failure --no-tests=error --parallel 4 -R "^reports-$pattern"
"$venv/bin/pytest" --numprocesses 3 --dist loadfile @tests/threads/e2e.txt "$@"
PYTHONPATH=tests/e2e "$venv/bin/python" tests/bench/soak.py --minutes 0.5
