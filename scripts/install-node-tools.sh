#!/bin/sh
# Unpacks what a real node needs beside the kubelet, a proxy and an agent into FOLDER. It installs
# nothing on the machine, and starts no service.
set -eu

mkdir -p "${1:?usage: install-node-tools.sh FOLDER}"
prefix="$(cd "$1" && pwd)"
scripts="$(dirname "$0")"

"$scripts/unpack-debian.sh" "$prefix" containerd containernetworking-plugins busybox-static prometheus-node-exporter
# Later releases of Debian have it under usr/.
[ -x "$prefix/bin/busybox" ] && busybox=bin/busybox || busybox=usr/bin/busybox
ln -sf "$busybox" "$prefix/busybox"

# Debian's crun is too old to run with no cgroups.
"$scripts/conda.sh" "$prefix/crun" crun=1.27

"$scripts/conda.sh" "$prefix/traefik" traefik=3.7.1
