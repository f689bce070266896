#!/usr/bin/env bash
# The dashboard in Chromium, on SQLite and on PostgreSQL, with axe-core and behind nginx. Arguments go to pytest.
set -euo pipefail

tools=$(.ci/python.sh dashboard -r tests/dashboard/requirements.txt)
nginx=$(.ci/conda.sh nginx nginx)
UNSTALE_TEST_AXE=$(.ci/npm.sh)/node_modules/axe-core/axe.min.js

trap '.ci/postgres.sh stop dashboard' EXIT
UNSTALE_TEST_POSTGRES=$(.ci/postgres.sh start dashboard 25483)
export UNSTALE_TEST_AXE UNSTALE_TEST_POSTGRES
# A test mostly waits for the daemon's next look at its file or its queue, so two share a core well.
UNSTALE_BIN=$(realpath "$UNSTALE_BIN") PATH=$tools:$PATH:$nginx pytest tests/dashboard --numprocesses 3 "$@"
