#!/usr/bin/env bash
# Lints and type-checks every JavaScript file that git tracks.
set -euo pipefail

tools=$(.ci/npm.sh)

# The files are checked in a copy below the tools, so that imports resolve and the checkout stays clean.
copy=$(mktemp -d "$tools/copy.XXXXXX")
trap 'rm -rf "$copy"' EXIT
mapfile -d '' files < <(git ls-files -z '*.js' '*.mjs')
cp --parents "${files[@]}" "$copy"
cd "$copy"
"$tools/node_modules/.bin/eslint" --config .ci/javascript/eslint.config.js --max-warnings 0 "${files[@]}"
"$tools/node_modules/.bin/tsc" --noEmit --allowJs --checkJs --strict --skipLibCheck \
    --target esnext --module preserve --moduleDetection force "${files[@]}"
echo "${#files[@]} JavaScript files pass eslint and tsc"
