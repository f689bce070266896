#!/usr/bin/env bash
# Prints the path of a Python that has confluent-kafka and psycopg.
set -euo pipefail

tools=$(.ci/python.sh streams 'confluent-kafka==2.16.*' 'psycopg[binary]==3.*')
echo "$tools/python"
