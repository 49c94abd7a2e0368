#!/bin/sh
# Unpacks Debian's packages into FOLDER, which needs no root and starts no service.
set -eu

prefix="$(cd "${1:?usage: unpack-debian.sh FOLDER PACKAGE...}" && pwd)"
shift
if ! command -v apt-get >/dev/null; then
    echo "The tests need Debian's $*, and this machine has no apt-get." >&2
    exit 1
fi

work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial cache/archives/partial

# With package lists of its own, as the system's may be missing or stale.
apt() {
    apt-get --quiet=2 -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work/cache" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

apt update
apt download "$@"
for package in "$@"; do
    dpkg --extract "$package"_*.deb "$prefix"
done
