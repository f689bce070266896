#!/usr/bin/env bash
# Checks that the library builds without the `cli` feature, and then links none of the command's crates.
set -euo pipefail

linked=$(cargo tree --locked -p unstale --no-default-features --edges normal --prefix none --format '{p}')
if grep -E '^(axum|clap|console|indicatif|prometheus-client|rmcp|tracing-subscriber)[-_a-z]* ' <<<"$linked"; then
    echo "the library links the crates above, which belong to the cli feature" >&2
    exit 1
fi
cargo check --locked -p unstale --no-default-features --lib
