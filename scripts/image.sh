#!/bin/sh
# Writes the controller's image to FOLDER/tranche-controller.oci.tar, and its files to FOLDER/image/.
# They are PROGRAM, the libraries that it loads here, and the authorities that CA_BUNDLE prints.
# IMAGE_SOURCE, if set, is the URL of the repository, for the image's label.
set -eu

usage="usage: image.sh PROGRAM CA_BUNDLE FOLDER"
program="${1:?$usage}" ca_bundle="${2:?$usage}" folder="${3:?$usage}"
scripts="$(dirname "$0")"
root="$folder/image"
version="$("$scripts/version.sh")"

if [ "$(uname -s)" != Linux ]; then
    echo "The image holds this machine's C library, so it is built on Linux. Elsewhere, use the Dockerfile." >&2
    exit 1
fi

rm -rf "$root"
install -D "$program" "$root/usr/local/bin/tranche-controller"
install -D -m 644 "$scripts/../LICENSE" "$root/usr/share/doc/tranche/LICENSE"
libraries="$(env -u LD_LIBRARY_PATH -u LD_PRELOAD ldd "$program")"
echo "$libraries" | grep -o '/[^ ]*' | while read -r library; do
    install -D "$library" "$root$library"
done
mkdir -p "$root/etc/ssl/certs"
"$ca_bundle" >"$root/etc/ssl/certs/ca-certificates.crt"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"

label=org.opencontainers.image
labels="\"$label.version\":\"$version\"${IMAGE_SOURCE:+,\"$label.source\":\"$IMAGE_SOURCE\"}"
"$scripts/oci-image.sh" "$root" \
    "{\"Entrypoint\":[\"/usr/local/bin/tranche-controller\"],\"User\":\"65532:65532\",\"Labels\":{$labels}}" \
    "$version" "$folder/tranche-controller.oci.tar"
