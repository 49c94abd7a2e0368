#!/bin/sh
# Installs the programs outside the checkout, from the package in FOLDER and then from the last
# commit with `cargo install`, and runs a release with each.
set -eu
cd "$(dirname "$0")/.."

version="$(scripts/version.sh)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cp -R "${1:?usage: test-package.sh FOLDER}" "$work/package"

release_with() {
    for program in kubectl-tranche tranche-controller; do
        "$1/$program" --version | grep -F "$version"
    done
    TRANCHE_E2E_BIN_DIR="$1" cargo test --locked --workspace --test scenarios -- \
        --exact plugin::status_shows_the_gate_and_approve_opens_it | tee "$work/report"
    grep -q '^test result: ok. 1 passed' "$work/report"
}

render() {
    helm template tranche "$1" --include-crds --set policy.module=registry://registry.example.com/policy:1
}

(cd "$work/package" && sha256sum --check SHA256SUMS)
# The scenario installs the checkout's module and chart, and the real nodes its image, so the
# package's must be the same.
cmp dist/policy.wasm "$work/package/tranche-policy-$version.wasm"
cmp dist/tranche-controller.oci.tar "$work/package/tranche-controller-$version"-*.oci.tar
render charts/tranche >"$work/expected.yaml"
render "$work/package/tranche-$version.tgz" | diff "$work/expected.yaml" -

mkdir "$work/unpacked"
tar -xzf "$work/package/tranche-$version"-*.tar.gz -C "$work/unpacked"
release_with "$work/unpacked"

cargo install --locked --git "file://$PWD" --root "$work/installed" \
    --target-dir "${CARGO_TARGET_DIR:-target}" kubectl-tranche tranche-controller
release_with "$work/installed/bin"
