#!/bin/sh
# Pushes the archive that image.sh wrote to IMAGE_REF.
# PLAIN_HTTP=1 is for a registry without TLS. Credentials are those of `oras login` or `docker login`.
set -eu

archive="${1:?usage: IMAGE_REF=REGISTRY/NAME:TAG push-image.sh ARCHIVE}"
scripts="$(dirname "$0")"
version="$("$scripts/version.sh")"
reference="$("$scripts/reference.sh" IMAGE_REF tranche-controller "${IMAGE_REF:-}")"

case "${PLAIN_HTTP:-0}" in
    0 | false) set -- ;;
    *) set -- --to-plain-http ;;
esac

oras copy "$@" --from-oci-layout "$archive:$version" "$reference"
# A tag that is set outlasts `helm upgrade`, so it is advised only where the chart's own would be wrong.
tag=" --set-string controller.image.tag=${reference##*:}"
[ "${reference##*:}" != "$version" ] || tag=
architecture="$(oras manifest fetch-config --oci-layout "$archive:$version" | sed 's/.*"architecture": *"\([^"]*\)".*/\1/')"
echo "Install the chart with --set controller.image.repository=${reference%:*}$tag --set controller.image.architecture=$architecture"
