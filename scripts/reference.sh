#!/bin/sh
# Prints REFERENCE if it is REGISTRY/NAME:TAG. Otherwise says how to set VARIABLE, and fails.
set -eu

usage="usage: reference.sh VARIABLE NAME REFERENCE"
variable="${1:?$usage}" name="${2:?$usage}" reference="${3?$usage}"

case "$reference" in
    *://* | *@*) tag= ;;
    */*) tag="$(echo "${reference##*/}" | cut -s -d: -f2)" ;;
    *) tag= ;;
esac
if [ -z "$tag" ]; then
    echo "Set $variable to REGISTRY/NAME:TAG, such as registry.example.com/$name:$("$(dirname "$0")/version.sh")" >&2
    exit 2
fi
echo "$reference"
