# shellcheck shell=bash
# For the store's suite: a PostgreSQL server with pgvector, on which each test makes a database of its own.

UNSTALE_TEST_POSTGRES=$(.ci/postgres.sh start store 25439)
export UNSTALE_TEST_POSTGRES
