# shellcheck shell=bash
# For the stream tests: a PostgreSQL server with wal_level=logical, and a Python with librdkafka, for its mock cluster.

.ci/postgres.sh start streams 25471 >/dev/null
sed -i -e '1i hostssl all plain samehost reject' \
    -e '1i host all scram samehost scram-sha-256\nhost all hashed samehost md5\nhost all clear samehost password' \
    "${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}/clusters/streams/data/pg_hba.conf"
UNSTALE_TEST_REPLICATION=$(.ci/postgres.sh restart streams)
UNSTALE_TEST_KAFKA_PYTHON=$(.ci/stream-python.sh)
export UNSTALE_TEST_REPLICATION UNSTALE_TEST_KAFKA_PYTHON
