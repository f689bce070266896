#!/usr/bin/env bash
# Prints the path of a Python that has confluent-kafka and psycopg, which it installs the first time.
set -euo pipefail

venv=${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}/kafka
if ! "$venv/bin/python" -c 'import confluent_kafka, psycopg' 2>/dev/null; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install -q 'confluent-kafka==2.16.*' 'psycopg[binary]==3.*' >&2
fi
echo "$venv/bin/python"
