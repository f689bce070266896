#!/usr/bin/env bash
# Prints the folder of programs of a Python environment, which it makes the first time: python.sh NAME PIP_ARGUMENT...
set -euo pipefail

cache=${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}/python
# pip takes minutes to resolve the frameworks' requirements.
[[ -x $cache/uv/bin/uv ]] || { python3 -m venv "$cache/uv" && "$cache/uv/bin/pip" install -q uv; } >&2
[[ -x $cache/$1/bin/python ]] || python3 -m venv "$cache/$1" >&2
"$cache/uv/bin/uv" pip install -q --python "$cache/$1/bin/python" "${@:2}" >&2
echo "$cache/$1/bin"
