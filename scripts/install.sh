#!/bin/bash
# Installs what one job needs and the machine lacks: Debian packages, and the pinned Python packages
# of scripts/requirements/JOB.txt in a virtual environment.
# Usage: install.sh build|java | install.sh test|lint|bench VENV
set -euo pipefail
job=$1

case $job in
  build)
    packages=(gcc libc6-dev make cmake ninja-build pkg-config python3 thrift-compiler tzdata
      libcsv-dev libglib2.0-dev libpcre2-dev librocksdb-dev libsoup-3.0-dev libthrift-c-glib-dev
      libsimde-dev libxxhash-dev libyajl-dev libzstd-dev zlib1g-dev
      libprotobuf-c-dev protobuf-c-compiler)
    ;;
  test) packages=(ca-certificates python3-venv zstd) ;;
  lint) packages=(ca-certificates python3-venv clang-format clang-tidy shellcheck) ;;
  bench) packages=(ca-certificates python3-venv) ;;
  java) packages=(ca-certificates maven openjdk-17-jdk-headless) ;;
  *)
    echo "install.sh: no job is called \"$job\"; choose build, test, lint, bench or java" >&2
    exit 2
    ;;
esac

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_debian_packages() {
  local package missing=()
  for package in "${packages[@]}"; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
      grep -qx installed || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get -qq update
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}"
}

install_python_packages() {
  local venv=$1 pins
  pins=$(dirname "$0")/requirements/$job.txt
  cmp -s "$pins" "$venv/$job.installed" && return
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  echo "Installing the Python packages of $pins in $venv" >&2
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$pins"
  cp "$pins" "$venv/$job.installed"
}

if command -v apt-get >/dev/null; then
  install_debian_packages
else
  echo "This system has no apt-get. It needs its own equivalents of: ${packages[*]}" >&2
fi
[[ $job == build || $job == java ]] || install_python_packages "$2"
