#!/usr/bin/env bash
# The binary beside the real programs that it works with: Prometheus, llama-server, Airflow, SeaweedFS,
# and several workers on PostgreSQL. Arguments go to pytest.
set -euo pipefail

tools=$(.ci/python.sh services -r tests/services/requirements.txt)
airflow=$(.ci/python.sh airflow 'apache-airflow==3.3.*')
llama=$(.ci/conda.sh llama 'llama.cpp=*=cpu*')
seaweed=$(.ci/conda.sh seaweedfs seaweedfs)
compose=$(.ci/conda.sh compose docker-compose)

trap '.ci/postgres.sh stop services' EXIT
UNSTALE_TEST_POSTGRES=$(.ci/postgres.sh start services 25481)
export UNSTALE_TEST_POSTGRES
UNSTALE_BIN=$(realpath "$UNSTALE_BIN") PATH=$tools:$PATH:$airflow:$llama:$seaweed:$compose pytest tests/services "$@"
