#!/bin/sh
# Pushes a policy module to POLICY_REF, as the OCI artifact that Kubewarden pulls.
# PLAIN_HTTP=1 is for a registry without TLS. Credentials are those of `oras login` or `docker login`.
set -eu

module="${1:?usage: POLICY_REF=REGISTRY/NAME:TAG push-policy.sh MODULE}"
reference="${POLICY_REF:-}"
reference="$("$(dirname "$0")/reference.sh" POLICY_REF tranche-policy "${reference#registry://}")"

case "${PLAIN_HTTP:-0}" in
    0 | false) set -- ;;
    *) set -- --plain-http ;;
esac

# oras records a file's path as its name, so it is given none with a folder.
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cp "$module" "$work/policy.wasm"
cd "$work"
printf '{}' >config.json

oras push "$@" --config config.json:application/vnd.wasm.config.v1+json \
    "$reference" policy.wasm:application/vnd.wasm.content.layer.v1+wasm
echo "Install the chart with --set policy.module=registry://$reference"
