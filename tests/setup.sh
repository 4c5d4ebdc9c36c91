#!/usr/bin/env bash
# Sourced by tests/run. Each need_ function does nothing when its need is met.

PATH=$PATH:/usr/sbin
postgres_folder=

fail() {
  echo "tests/run: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_install() {
  command -v apt-get >/dev/null || fail "install $* and run again"
  [[ -n ${apt_updated:-} ]] || as_root apt-get update -qq
  apt_updated=yes
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# need_package COMMAND DEBIAN_PACKAGE
need_package() {
  command -v "$1" >/dev/null || apt_install "$2"
}

need_wasm_target() {
  local target=wasm32-unknown-unknown
  local conda_rust=${XDG_CACHE_HOME:-$HOME/.cache}/feedloom/rust
  [[ -d $(rustc --print target-libdir --target "$target") ]] && return
  if [[ ! -d $conda_rust/lib/rustlib/$target ]]; then
    rustup target add "$target" && return
    command -v micromamba >/dev/null || fail "add Rust's $target target and run again"
    micromamba create -y -q -p "$conda_rust" -c conda-forge rust=1.96.0 "rust-std-$target=1.96.0"
  fi
  PATH=$conda_rust/bin:$PATH
}

need_test_tools() {
  # Some tests hold a thousand connections.
  (($(ulimit -n) >= 4096)) || ulimit -n 4096
  need_package redis-server redis-server
  need_package redis-cli redis-tools
  need_package nginx nginx
  need_package make make
  need_package clang clang
  need_package wasm-ld lld
  need_package curl curl
  need_package jq jq
  need_package openssl openssl
  need_package systemd-analyze systemd
  need_package chromium chromium
  need_package chromedriver chromium-driver
  need_postgres
}

need_python_tools() {
  local tools=$PWD/target/python
  if [[ ! -x $tools/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    python3 -m venv "$tools"
  fi
  "$tools/bin/pip" install --quiet --disable-pip-version-check -r tests/clients/requirements.txt
  PATH=$tools/bin:$PATH
}

# PostgreSQL refuses to run as root.
as_postgres_owner() {
  if ((EUID == 0)); then (cd / && runuser -u nobody -- "$@"); else "$@"; fi
}

# Starts a private server, unless FEEDLOOM_TEST_POSTGRES already names one.
need_postgres() {
  local programs='/usr/lib/postgresql/*/bin/initdb'
  compgen -G "$programs" >/dev/null || command -v initdb >/dev/null || apt_install postgresql
  if compgen -G "$programs" >/dev/null; then
    PATH=$(dirname "$(compgen -G "$programs" | sort -V | tail -n 1)"):$PATH
  fi
  [[ -z ${FEEDLOOM_TEST_POSTGRES:-} ]] || return 0

  postgres_folder=$(mktemp -d -t feedloom-postgres-XXXXXX)
  trap stop_postgres EXIT
  local password port
  password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
  echo "$password" >"$postgres_folder/password"
  ((EUID != 0)) || chown -R nobody "$postgres_folder"
  as_postgres_owner "$(command -v initdb)" --pgdata "$postgres_folder/data" --username feedloom \
    --auth password --pwfile "$postgres_folder/password" --encoding UTF8 --locale C --no-sync \
    >/dev/null
  # Below the range from which the kernel hands out ports to other tests.
  for port in $(shuf -i 20000-29999 -n 10); do
    if pg_ctl_as_owner start --log "$postgres_folder/log" --options "-p $port -k '' \
      -c listen_addresses=127.0.0.1 -c max_connections=400 -c fsync=off"; then
      export FEEDLOOM_TEST_POSTGRES=postgres://feedloom:$password@127.0.0.1:$port/postgres
      return
    fi
  done
  cat "$postgres_folder/log" >&2
  fail "PostgreSQL did not start"
}

pg_ctl_as_owner() {
  as_postgres_owner "$(command -v pg_ctl)" --silent --pgdata "$postgres_folder/data" "$@"
}

stop_postgres() {
  pg_ctl_as_owner stop --mode immediate || true
  rm -rf "$postgres_folder"
}
