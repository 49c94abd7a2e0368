#!/bin/sh
# Runs `make TARGET` for each argument in turn, and prints how long each took, also when one fails.
# Targets that are joined with a plus, as in `test+image`, run at the same time.
set -eu

times=$(mktemp)
trap 'printf "\nTime taken:\n"; cat "$times"; rm "$times"' EXIT

stage() {
    began=$(date +%s)
    status=0
    "${MAKE:-make}" --no-print-directory "$1" || status=$?
    printf '%6d s  make %s\n' "$(($(date +%s) - began))" "$1" >>"$times"
    return "$status"
}

for group in "$@"; do
    running=""
    for target in $(echo "$group" | tr + ' '); do
        stage "$target" &
        running="$running $!"
    done
    failed=0
    for process in $running; do
        wait "$process" || failed=$?
    done
    [ "$failed" = 0 ] || exit "$failed"
done
