#!/bin/sh
# Pushes the archive that image.sh wrote to IMAGE_REF.
# PLAIN_HTTP=1 is for a registry without TLS. Credentials are those of `oras login` or `docker login`.
set -eu

archive="${1:?usage: IMAGE_REF=REGISTRY/NAME:TAG push-image.sh ARCHIVE}"
scripts="$(dirname "$0")"
reference="$("$scripts/reference.sh" IMAGE_REF tranche-controller "${IMAGE_REF:-}")"

case "${PLAIN_HTTP:-0}" in
    0 | false) set -- ;;
    *) set -- --to-plain-http ;;
esac

oras copy "$@" --from-oci-layout "$archive:$("$scripts/version.sh")" "$reference"
echo "Install the chart with --set controller.image.repository=${reference%:*} --set-string controller.image.tag=${reference##*:}"
