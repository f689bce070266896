#!/usr/bin/env bash
# Prints the folder of programs of a conda-forge environment, which it makes the first time: conda.sh NAME PACKAGE...
set -euo pipefail

prefix=${UNSTALE_CI_CACHE:-/var/tmp/unstale-ci}/$1
if [[ ! -e $prefix/.installed ]]; then
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" -c conda-forge "${@:2}" >&2
    touch "$prefix/.installed"
fi
echo "$prefix/bin"
