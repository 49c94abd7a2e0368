#!/bin/sh
# Runs make for each target in turn, and prints how long each took, also when one fails.
# In `lint,dev+image`, the targets after the plus run beside those before it. They get only the
# processor time that is left over, so they slow no test that waits for a server.
set -eu

times=$(mktemp)
flags=$(mktemp)
trap 'printf "\nTime taken:\n"; cat "$times"; rm "$times" "$flags"' EXIT
echo --no-print-directory >"$flags"

# Runs a comma-separated list of targets at a niceness.
stages() {
    for target in $(echo "$2" | tr , ' '); do
        began=$(date +%s)
        status=0
        # Making an earlier target again would rewrite files that running tests read.
        xargs nice -n "$1" "${MAKE:-make}" "$target" <"$flags" || status=$?
        printf '%6d s  make %s\n' "$(($(date +%s) - began))" "$target" >>"$times"
        [ "$status" = 0 ] || return 2
        echo "--assume-old=$target" >>"$flags"
    done
}

for group in "$@"; do
    failed=0
    beside=${group#"${group%%+*}"}
    stages 19 "${beside#+}" &
    stages 0 "${group%%+*}" || failed=$?
    wait "$!" || failed=$?
    [ "$failed" = 0 ] || exit "$failed"
done
