#!/usr/bin/env bash
# Streams, end to end: kill -9 and server restarts during writes. Arguments pick checks by words of their names.
set -euo pipefail

python=$(.ci/stream-python.sh)
trap '.ci/postgres.sh stop crashes' EXIT
url=$(.ci/postgres.sh start crashes 25472)
"$python" -B tests/streams/crashes.py "$UNSTALE_BIN" "$url" crashes "$@"
