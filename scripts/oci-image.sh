#!/bin/sh
# Packs the files under ROOT as a one-layer OCI image for this machine's architecture. SETTINGS is
# the image's `config` object, as JSON. The same contents and modes give the same archive.
set -eu
export LC_ALL=C

usage="usage: oci-image.sh ROOT SETTINGS TAG ARCHIVE"
root="${1:?$usage}" settings="${2:?$usage}" tag="${3:?$usage}" archive="${4:?$usage}"
architecture="$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')"
oci=application/vnd.oci.image

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/layout/blobs/sha256"

# oras finds no file whose name begins with "./".
pack() {
    (cd "$1" && tar --create --format=gnu --sort=name --mtime=@0 \
        --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -- *) >"$2"
}

digest() {
    sha256sum <"$1" | cut -d' ' -f1
}

# Moves FILE among the blobs, and prints the fields of its descriptor.
store() {
    hash="$(digest "$1")"
    printf '"mediaType":"%s","digest":"sha256:%s","size":%s' "$2" "$hash" "$(wc -c <"$1")"
    mv "$1" "$work/layout/blobs/sha256/$hash"
}

pack "$root" "$work/layer"
printf '{"architecture":"%s","os":"linux","config":%s,"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$architecture" "$settings" "$(digest "$work/layer")" >"$work/config"
gzip --no-name "$work/layer"
config="$(store "$work/config" "$oci.config.v1+json")"
layer="$(store "$work/layer.gz" "$oci.layer.v1.tar+gzip")"
printf '{"schemaVersion":2,"mediaType":"%s","config":{%s},"layers":[{%s}]}' \
    "$oci.manifest.v1+json" "$config" "$layer" >"$work/manifest"
manifest="$(store "$work/manifest" "$oci.manifest.v1+json")"
printf '{"schemaVersion":2,"manifests":[{%s,"annotations":{"org.opencontainers.image.ref.name":"%s"}}]}' \
    "$manifest" "$tag" >"$work/layout/index.json"
printf '{"imageLayoutVersion":"1.0.0"}' >"$work/layout/oci-layout"
pack "$work/layout" "$archive"
