#!/bin/sh
# Writes the release files and their checksums to FOLDER, from what `make package` built in dist/.
set -eu
cd "$(dirname "$0")/.."

folder="${1:?usage: package.sh FOLDER}"
version="$(scripts/version.sh)"
platform="$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')"

mkdir -p "$folder"
rm -f "$folder"/tranche-* "$folder/SHA256SUMS"
ln -sf kubectl-tranche dist/kubectl_complete-tranche
tar -czf "$folder/tranche-$version-$platform.tar.gz" LICENSE \
    -C dist kubectl-tranche kubectl_complete-tranche tranche-controller
tar -czf "$folder/tranche-operations-$version.tar.gz" operations
cp dist/policy.wasm "$folder/tranche-policy-$version.wasm"
if [ "$(uname -s)" = Linux ]; then
    cp dist/tranche-controller.oci.tar "$folder/tranche-controller-$version-$platform.oci.tar"
fi
helm package charts/tranche --destination "$folder" >/dev/null

cd "$folder"
if command -v sha256sum >/dev/null; then
    sha256sum tranche-*
else
    shasum -a 256 tranche-*
fi >SHA256SUMS
cat SHA256SUMS
