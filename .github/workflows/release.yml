# A tag vX.Y.Z publishes the module, image and chart under this repository's name on ghcr.io, and
# the programs as a GitHub release. Everything is signed with the workflow's own identity.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      registry: ${{ steps.names.outputs.registry }}
    steps:
      - uses: actions/checkout@v6
      - id: names
        name: Check that the tag names the version
        run: |
          version="$(scripts/version.sh)"
          test "$GITHUB_REF_NAME" = "v$version"
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup default 1.95
      # The real nodes need root.
      - run: sudo --preserve-env env "PATH=$PATH" "HOME=$HOME" sh -c '.ci/run && make test-package'

  build:
    needs: test
    strategy:
      matrix:
        include:
          # The oldest runners, so that the programs need no newer C library than they must.
          - {runner: ubuntu-24.04, platform: linux-amd64}
          - {runner: ubuntu-24.04-arm, platform: linux-arm64}
          - {runner: macos-15, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE_SOURCE: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v6
      - uses: azure/setup-helm@v4
      - uses: oras-project/setup-oras@v1
      - run: rustup default 1.95
      - run: make package
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: dist/package/tranche-*-${{ matrix.platform }}.*
          if-no-files-found: error
      - name: Push this platform's image
        if: runner.os == 'Linux'
        env:
          IMAGE: ${{ needs.test.outputs.registry }}/controller:${{ needs.test.outputs.version }}-${{ matrix.platform }}
          TOKEN: ${{ github.token }}
        run: |
          oras login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          make push-image IMAGE_REF="$IMAGE"

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      id-token: write
    env:
      VERSION: ${{ needs.test.outputs.version }}
      REGISTRY: ${{ needs.test.outputs.registry }}
    steps:
      - uses: actions/checkout@v6
      - uses: azure/setup-helm@v4
      - uses: oras-project/setup-oras@v1
      - uses: actions/download-artifact@v8
        with:
          path: dist/release
          merge-multiple: true
      - name: List the dependencies
        uses: anchore/sbom-action@v0
        with:
          file: Cargo.lock
          format: spdx-json
          output-file: dist/release/tranche-${{ env.VERSION }}.spdx.json
          upload-artifact: false
          upload-release-assets: false
      - run: rustup default 1.95
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - name: Push the module and the image
        run: |
          make push-policy POLICY_REF="$REGISTRY/policy:$VERSION"
          image="$REGISTRY/controller:$VERSION"
          docker buildx imagetools create --tag "$image" "$image-linux-amd64" "$image-linux-arm64"
      - name: Push a chart that names them
        run: |
          MODULE="registry://$REGISTRY/policy:$VERSION" IMAGE="$REGISTRY/controller" yq --inplace \
            '.policy.module = strenv(MODULE) | .controller.image.repository = strenv(IMAGE)' charts/tranche/values.yaml
          helm package charts/tranche --destination dist/release
          helm push "dist/release/tranche-$VERSION.tgz" "oci://$REGISTRY/charts"
      # Kubewarden looks for a signature under the .sig tag. Cosign 3 writes one only with a flag that is deprecated.
      - uses: sigstore/cosign-installer@v4.1.2
        with: {cosign-release: v2.6.1}
      - name: Sign the module for Kubewarden
        run: cosign sign --yes "$REGISTRY/policy@$(oras resolve "$REGISTRY/policy:$VERSION")"
      - uses: sigstore/cosign-installer@v4.1.2
        with: {cosign-release: v3.1.2}
      - name: Sign what was pushed
        run: |
          pinned() { echo "$REGISTRY/$1@$(oras resolve "$REGISTRY/$1:$VERSION")"; }
          for name in policy controller charts/tranche; do
            cosign sign --yes "$(pinned "$name")"
          done
          for name in policy controller; do
            cosign attest --yes --type spdxjson --predicate "dist/release/tranche-$VERSION.spdx.json" "$(pinned "$name")"
          done
      - name: Sign and publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cp dist/policy.wasm "dist/release/tranche-policy-$VERSION.wasm"
          tar -czf "dist/release/tranche-operations-$VERSION.tar.gz" operations
          cd dist/release
          sha256sum tranche-* >SHA256SUMS
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
