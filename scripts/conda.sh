#!/bin/sh
# Installs packages from conda-forge into FOLDER.
set -eu

mkdir -p "$(dirname "${1:?usage: conda.sh FOLDER PACKAGE...}")"
prefix="$(cd "$(dirname "$1")" && pwd)/$(basename "$1")"
shift

# Creating would first delete an environment that a running cluster may be using.
verb=create
[ ! -d "$prefix/conda-meta" ] || verb=install

for installer in micromamba mamba conda; do
    if command -v "$installer" >/dev/null; then
        exec "$installer" "$verb" --yes --quiet --prefix "$prefix" \
            --override-channels --channel conda-forge "$@"
    fi
done

echo "The local cluster comes from conda-forge. Put micromamba, mamba or conda on PATH, and run this again." >&2
exit 1
