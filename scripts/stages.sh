#!/bin/sh
# Runs `make TARGET` for each argument in turn, and prints how long each took, also when one fails.
set -eu

times=""
trap 'printf "\nTime taken:\n%b" "$times"' EXIT

for target in "$@"; do
    began=$(date +%s)
    status=0
    "${MAKE:-make}" --no-print-directory "$target" || status=$?
    times="$times$(printf '%6d s  make %s' "$(($(date +%s) - began))" "$target")\n"
    [ "$status" = 0 ] || exit "$status"
done
