#!/usr/bin/env bash
# Lints every shell file, Python file and workflow that git tracks, and type-checks the Python that is not a test.
# The package in python/ is type-checked by 40-python.sh, which has the frameworks that it imports.
set -euo pipefail

git ls-files -z '*.sh' .ci/run fuzz/run bench/run | xargs -0 shellcheck
"$(.ci/conda.sh actionlint actionlint)/actionlint"
tools=$(.ci/python.sh lint 'ruff==0.14.*' 'mypy==1.18.*')
git ls-files -z '*.py' '*.pyi' | xargs -0 "$tools/ruff" check --no-cache
git ls-files -z '*.py' '*.pyi' | xargs -0 "$tools/ruff" format --no-cache --check
git ls-files -z '*.py' ':!:tests/' ':!:*/tests/*' ':!:python/' |
    xargs -0 "$tools/mypy" --strict --ignore-missing-imports --cache-dir /dev/null
