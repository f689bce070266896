#!/usr/bin/env bash
# The black-box suite, on both stores, where it lies beside the checkout.
set -euo pipefail

suite=../shared/acceptance/run
if [[ ! -x $suite ]]; then
    echo "there is no $suite, so it is skipped"
    exit
fi
trap '.ci/postgres.sh stop acceptance' EXIT
UNSTALE_TEST_POSTGRES=$(.ci/postgres.sh start acceptance 25491)
PG_PREFIX=${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}/postgres
export UNSTALE_TEST_POSTGRES PG_PREFIX

groups=(sync wild faults records serve agents health services logs asking sources shops proof console pace)
# These handle the store's file, bring a database of their own, or try only how a page is read.
sqlite_only=(released stress tables reading found)
"$suite" "${groups[@]}" "${sqlite_only[@]}" --bin "$UNSTALE_BIN"
for seed in 2 3; do
    "$suite" faults --seed "$seed" --bin "$UNSTALE_BIN"
done

"$suite" "${groups[@]}" --bin "$PWD/.ci/on-postgres.sh"
