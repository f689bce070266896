# shellcheck shell=bash
# For the store's suite, which runs on PostgreSQL as well as SQLite.

UNSTALE_TEST_POSTGRES=$(.ci/postgres.sh start store 25451)
export UNSTALE_TEST_POSTGRES UNSTALE_TEST_PGBOUNCER=/usr/sbin/pgbouncer
