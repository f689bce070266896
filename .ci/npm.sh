#!/usr/bin/env bash
# Installs the packages of .ci/javascript/package.json, and prints the folder that has their node_modules.
set -euo pipefail

tools=${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}/javascript
mkdir -p "$tools"
cp "$(dirname "$0")/javascript/package.json" "$tools"
(cd "$tools" && npm install --silent --no-audit --no-fund) >&2
echo "$tools"
