#!/bin/bash
# Runs every formatter and linter over the sources, tests included.
# Usage: lint.sh check|format BUILD VENV. clang-tidy needs BUILD built, for its generated headers.
set -uo pipefail
cd "$(dirname "$0")/.." || exit
mode=$1 build=$2 venv=$3
folders=(storage compute thrift server tests scripts docker packaging examples)

sources() {
  find "${folders[@]}" -type f "$@" -print0 | sort -z
}

java_format() {
  local version=1.22.0
  local jar=$venv/google-java-format-$version-all-deps.jar
  [[ -f $jar ]] || mvn -B -q -f tests/interop/pom.xml dependency:copy \
    -Dartifact=com.google.googlejavaformat:google-java-format:$version:jar:all-deps \
    -DoutputDirectory="$(realpath "$venv")"
  sources -name '*.java' | xargs -0 java -jar "$jar" "$@"
}

# gofmt succeeds even if it prints a difference.
go_format_check() {
  local differences
  differences=$(gofmt -d examples) && [[ -z $differences ]] && return
  echo "$differences"
  return 1
}

node_tool() {
  NODE_PATH=$(realpath "$venv")/node_modules "$venv/node_modules/.bin/$1" "${@:2}"
}

prettier() {
  node_tool prettier --print-width 100 --log-level warn "$@" server/page
}

if [[ $mode == format ]]; then
  set -e
  prettier --write
  java_format --replace
  gofmt -w examples
  sources -name '*.[ch]' | xargs -0 clang-format -i
  "$venv/bin/ruff" check --quiet --select I --fix "${folders[@]}"
  exec "$venv/bin/ruff" format --quiet "${folders[@]}"
fi

failed=()
check() {
  echo "lint: $1"
  "${@:2}" || failed+=("$1")
}

check clang-format xargs -0 clang-format --dry-run --Werror < <(sources -name '*.[ch]')
check google-java-format java_format --dry-run --set-exit-if-changed
check gofmt go_format_check
check "go vet" xargs -0 -n 1 go vet < <(sources -name '*.go')
check "ruff format" "$venv/bin/ruff" format --quiet --diff "${folders[@]}"
check ruff "$venv/bin/ruff" check --quiet "${folders[@]}"
check mypy xargs -0 "$venv/bin/mypy" < <(sources -name '*.py' ! -name 'test_*' ! -name conftest.py)
check prettier prettier --check
check tsc node_tool tsc --project server/page
check eslint node_tool eslint --config server/page/eslint.config.cjs --max-warnings 0 server/page
check shellcheck xargs -0 shellcheck .ci/run packaging/debian/{postinst,prerm,postrm} \
  < <(sources -name '*.sh')
# Without carets, clang does not count aloud the warnings that it hides in system headers.
# It takes a g_autoptr lock guard for an unused variable; GCC knows better, and reports real ones.
check clang-tidy xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p "$build" \
  --extra-arg=-Wno-unknown-warning-option --extra-arg=-fno-caret-diagnostics \
  --extra-arg=-Wno-unused-variable \
  < <(sources -name '*.c')

if ((${#failed[@]} > 0)); then
  echo "lint: failed: ${failed[*]}. \`make format\` mends layout." >&2
  exit 1
fi
