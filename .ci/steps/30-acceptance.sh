#!/usr/bin/env bash
# The black-box suite, on both stores, where it lies beside the checkout.
set -euo pipefail

suite=../shared/acceptance/run
if [[ ! -x $suite ]]; then
    echo "there is no $suite, so it is skipped"
    exit
fi
groups=(sync wild faults records serve agents)
"$suite" "${groups[@]}" --bin "$UNSTALE_BIN"
for seed in 2 3; do
    "$suite" faults --seed "$seed" --bin "$UNSTALE_BIN"
done

trap '.ci/postgres.sh stop acceptance' EXIT
UNSTALE_TEST_POSTGRES=$(.ci/postgres.sh start acceptance 25491)
export UNSTALE_TEST_POSTGRES
"$suite" "${groups[@]}" --bin "$PWD/.ci/on-postgres.sh"
