#!/bin/bash
# Installs what one job needs and the machine lacks: Debian packages, and the pinned Python packages
# of scripts/requirements/JOB.txt in a virtual environment. For lint, npm's packages go there too,
# and for cluster, kafka and test, Kafka's jars.
# Usage: install.sh build|fuzz|image|java|package | install.sh cluster|kafka|test|lint|bench VENV
set -euo pipefail
job=$1

case $job in
  build)
    packages=(gcc libc6-dev make cmake ninja-build pkg-config python3 thrift-compiler tzdata
      libcsv-dev libglib2.0-dev libpcre2-dev librocksdb-dev libsoup-3.0-dev libthrift-c-glib-dev
      libsimde-dev libxxhash-dev libyajl-dev libzstd-dev zlib1g-dev
      libprotobuf-c-dev protobuf-c-compiler librdkafka-dev libedit-dev libssl-dev)
    ;;
  cluster) packages=(ca-certificates etcd-server maven openjdk-17-jre-headless) ;;
  kafka) packages=(ca-certificates maven openjdk-17-jre-headless) ;;
  package) packages=(dpkg-dev file) ;;
  image) packages=(debootstrap) ;;
  fuzz) packages=(clang-14 libclang-rt-14-dev llvm-14) ;; # the last names the lines in reports
  test)
    packages=(ca-certificates curl python3-venv zstd etcd-server etcd-client chromium-headless-shell
      openssl maven openjdk-17-jre-headless libgoogle-gson-java golang-go dpkg-dev file)
    ;;
  lint) packages=(ca-certificates python3-venv clang-format clang-tidy shellcheck nodejs npm golang-go) ;;
  bench) packages=(ca-certificates python3-venv etcd-server etcd-client) ;;
  java) packages=(ca-certificates maven openjdk-17-jdk-headless) ;;
  *)
    echo "install.sh: no job is called \"$job\"; choose build, package, cluster, kafka, image, fuzz, test, lint, bench or java" >&2
    exit 2
    ;;
esac

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
  # An etcd from anywhere will do, and Debian's must not disturb it.
  [[ $1 == etcd-server ]] && command -v etcd >/dev/null && return
  # Node.js from its makers includes npm, and conflicts with Debian's.
  [[ $1 == nodejs || $1 == npm ]] && command -v npm >/dev/null && return
  [[ $1 == golang-go ]] && command -v go >/dev/null && return
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# Installing etcd-server starts a service and enables it. We need only the program.
retire_etcd_service() {
  echo "Turning off the etcd service that came with etcd-server" >&2
  as_root update-rc.d etcd disable # for systemd too
  if [[ -d /run/systemd/system ]]; then
    as_root systemctl stop etcd
  else # its init script would stop every etcd, not only the service's
    as_root start-stop-daemon --stop --quiet --oknodo --retry 10 --pidfile /run/etcd.pid
  fi
}

install_debian_packages() {
  local package missing=() had_etcd_service=false status=0
  for package in "${packages[@]}"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  [[ -e /etc/systemd/system/etcd.service ]] && had_etcd_service=true
  echo "Installing ${missing[*]}" >&2
  as_root apt-get -qq update
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends "${missing[@]}" ||
    status=$?
  if [[ " ${missing[*]} " == *" etcd-server "* && -e /etc/init.d/etcd ]] && ! $had_etcd_service; then
    retire_etcd_service
  fi
  return $status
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

install_node_packages() {
  local venv=$1 pins
  pins=$(dirname "$0")/requirements
  cmp -s "$pins/package-lock.json" "$venv/npm.installed" && return
  echo "Installing the npm packages of $pins/package.json in $venv" >&2
  cp "$pins"/package{,-lock}.json "$venv"
  (cd "$venv" && npm ci --ignore-scripts --no-audit --no-fund --loglevel error)
  cp "$pins/package-lock.json" "$venv/npm.installed"
}

install_kafka() {
  local venv=$1 pins
  pins=$(dirname "$0")/requirements/kafka.xml
  cmp -s "$pins" "$venv/kafka.installed" && return
  echo "Installing the Kafka broker of $pins in $venv/kafka" >&2
  rm -rf "$venv/kafka"
  mvn -B -q -f "$pins" dependency:copy-dependencies -DoutputDirectory="$(realpath -m "$venv/kafka")" >&2
  cp "$pins" "$venv/kafka.installed"
}

if command -v apt-get >/dev/null; then
  install_debian_packages
else
  echo "This system has no apt-get. It needs its own equivalents of: ${packages[*]}" >&2
fi
case $job in test | lint | bench) install_python_packages "$2" ;; esac
case $job in lint) install_node_packages "$2" ;; esac
case $job in cluster | kafka | test) install_kafka "$2" ;; esac
