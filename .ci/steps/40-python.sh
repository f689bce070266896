#!/usr/bin/env bash
# Builds the wheel, tries it where there is no compiler, and tests it with the frameworks. Arguments go to pytest.
# The build shares target/release with the command, so only PyO3 and unstale-python are left to compile.
set -euo pipefail

cargo clippy --locked -p unstale-python --features extension -- -D warnings

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tools=$(.ci/python.sh wheel -r tests/python/requirements.txt)
"$tools/maturin" build --quiet --release --out "$scratch" --compression-level 1
wheel=$(echo "$scratch"/*.whl)

python3 -m venv "$scratch/venv"
(
    cd "$scratch"
    export PATH=$scratch/venv/bin
    pip install --quiet --disable-pip-version-check --no-index "$wheel"
    unstale demo >demo.txt
)

.ci/python.sh wheel --reinstall-package unstale "${wheel}[langchain,llama-index]" >/dev/null
"$tools/mypy" --strict --cache-dir "$tools/../mypy-cache" python/unstale
UNSTALE_BIN=$tools/unstale "$tools/pytest" tests/python "$@"
