#!/bin/sh
# Prints Tranche's version, and fails if a file names another than Cargo.toml does.
set -eu
cd "$(dirname "$0")/.."

version="$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)"
status=0

# The version in FILE is what follows PREFIX on a line.
check() {
    found="$(sed -n "s|^$2||p" "$1" | tr -d '"')"
    if [ "$found" != "$version" ]; then
        echo "$1 has the version '$found' where Cargo.toml has '$version'" >&2
        status=1
    fi
}

check metadata.yml '  io.kubewarden.policy.version: '
check artifacthub-pkg.yml 'version: '
check artifacthub-pkg.yml '    image: .*:'
check charts/tranche/Chart.yaml 'version: '
check charts/tranche/Chart.yaml 'appVersion: '
if ! grep -qxF "## $version" CHANGELOG.md; then
    echo "CHANGELOG.md has no section for $version" >&2
    status=1
fi

[ "$status" = 0 ] && echo "$version"
