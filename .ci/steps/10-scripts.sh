#!/usr/bin/env bash
# Lints every shell and Python file that git tracks, and type-checks the Python that is not a test.
set -euo pipefail

git ls-files -z '*.sh' .ci/run fuzz/run bench/run | xargs -0 shellcheck
tools=$(.ci/python.sh lint 'ruff==0.14.*' 'mypy==1.18.*')
git ls-files -z '*.py' | xargs -0 "$tools/ruff" check --no-cache
git ls-files -z '*.py' | xargs -0 "$tools/ruff" format --no-cache --check
git ls-files -z '*.py' ':!:tests/' ':!:*/tests/*' | xargs -0 "$tools/mypy" --strict --ignore-missing-imports --cache-dir /dev/null
