#!/usr/bin/env bash
# Stands in for the binary, and gives each index its own database on the server in $UNSTALE_TEST_POSTGRES.
# It is called as the acceptance suite calls the binary: on-postgres.sh --dir DIR COMMAND...
set -euo pipefail

config=${2:-}/unstale.toml
if [[ ${1:-} == --dir && -f $config ]] && ! grep -q '^\[store\]' "$config"; then
    database=index_$(echo "$2" | md5sum | cut -c1-16)
    (
        flock 9
        grep -q '^\[store\]' "$config" && exit
        psql=("${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}/postgres/bin/psql" -qAt "$UNSTALE_TEST_POSTGRES")
        [[ -n $("${psql[@]}" -c "SELECT 1 FROM pg_database WHERE datname = '$database'") ]] ||
            "${psql[@]}" -c "CREATE DATABASE $database"
        # Before the first table, since a check may append keys to the last, or look for its comment at the top.
        awk -v table="[store]\nurl = \"${UNSTALE_TEST_POSTGRES%/*}/$database\"" '
            /^\[/ && !done { print table; done = 1 } { print } END { if (!done) print table }' "$config" >"$config.new"
        mv "$config.new" "$config"
    ) 9<"$2" >&2
fi
exec "$UNSTALE_BIN" "$@"
