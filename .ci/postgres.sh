#!/usr/bin/env bash
# A throwaway PostgreSQL cluster on loopback, with pgvector, TLS and wal_level=logical.
#
#   start NAME PORT   makes a new, empty cluster, starts it, and prints its URL
#   stop NAME         stops it, and keeps its data
#   restart NAME      stops it if it runs, starts it with its data, and prints its URL
#
# The programs (psql too) are in $UNSTALE_CI_CACHE/postgres/bin. A cluster's log, and the ca.crt that signed its
# certificate for 127.0.0.1, are in $UNSTALE_CI_CACHE/clusters/NAME.
set -euo pipefail

usage() {
    echo "usage: $0 start NAME PORT | restart NAME | stop NAME" >&2
    exit 2
}

[[ ${2:-} =~ ^[A-Za-z0-9_-]+$ ]] || usage
cache=$(realpath -m "${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}")
prefix=$cache/postgres
cluster=$cache/clusters/$2

# PostgreSQL will not run as root.
as_owner() {
    if [[ $(id -u) == 0 ]]; then (cd / && runuser -u nobody -- "$@"); else "$@"; fi
}

install() {
    mkdir -p "$cache"
    (
        flock 9
        [[ -e $prefix/.installed ]] && exit
        rm -rf "$prefix"
        micromamba create -q -y -p "$prefix" -c conda-forge postgresql pgvector openssl
        touch "$prefix/.installed"
    ) 9>"$cache/postgres.lock" >&2
}

certify() {
    local request=("$prefix/bin/openssl" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -sha384 -nodes -days 30 -quiet)
    as_owner "${request[@]}" -subj "/CN=test authority" -keyout "$cluster/ca.key" -out "$cluster/ca.crt"
    as_owner "${request[@]}" -subj "/CN=127.0.0.1" -CA "$cluster/ca.crt" -CAkey "$cluster/ca.key" \
        -addext "subjectAltName=IP:127.0.0.1" -addext "basicConstraints=critical,CA:FALSE" \
        -keyout "$cluster/data/server.key" -out "$cluster/data/server.crt"
}

create() {
    rm -rf "$cluster"
    mkdir -p "$cluster"
    [[ $(id -u) != 0 ]] || chown nobody "$cluster"
    as_owner "$prefix/bin/initdb" -D "$cluster/data" -U postgres -A trust -E UTF8 --no-locale --no-sync >/dev/null
    certify
    echo "$1" >"$cluster/port"
    printf '%s\n' "port = $1" "listen_addresses = '127.0.0.1'" "unix_socket_directories = ''" "ssl = on" \
        "wal_level = logical" "max_replication_slots = 32" "max_wal_senders = 32" "max_connections = 200" \
        "fsync = off" >>"$cluster/data/postgresql.conf"
}

up() {
    as_owner "$prefix/bin/pg_ctl" -s -w -D "$cluster/data" -l "$cluster/log" start >&2 </dev/null
    echo "postgres://postgres@127.0.0.1:$(<"$cluster/port")/postgres"
}

down() {
    if [[ -e $cluster/data/postmaster.pid ]] && as_owner "$prefix/bin/pg_ctl" -D "$cluster/data" status >/dev/null; then
        # A fast stop waits for replication clients, which may never answer.
        as_owner "$prefix/bin/pg_ctl" -s -w -t 10 -m fast -D "$cluster/data" stop >&2 ||
            as_owner "$prefix/bin/pg_ctl" -s -w -m immediate -D "$cluster/data" stop >&2
    fi
}

case $1 in
start)
    [[ ${3:-} =~ ^[0-9]+$ ]] || usage
    install
    down
    create "$3"
    up
    ;;
restart)
    down
    up
    ;;
stop) down ;;
*) usage ;;
esac
