# A tag such as v0.2.0 publishes what `make dist` builds, for amd64 and arm64.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    container:
      # The Dockerfile's builder, so the binary runs on Debian 12 and anything newer.
      image: rust:1.100-bookworm
      # buildah mounts the image's layers.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - name: Check that the tag is the version
        run: grep -xF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Install buildah and the SASL libraries
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends buildah libsasl2-dev libsasl2-modules-gssapi-mit
      - run: make test-quick
      - run: make dist IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: target/dist
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
      - uses: azure/setup-helm@v4
      - name: Check and gather the files
        run: |
          mkdir dist
          for arch in amd64 arm64; do
            (cd "$arch" && sha256sum --check SHA256SUMS)
            cp "$arch"/cgscaler-* dist
          done
          cd dist
          sha256sum cgscaler-* >SHA256SUMS
      - name: Push the image for both architectures, and the chart
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          buildah login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          buildah manifest create release
          for archive in dist/*.oci.tar; do
            buildah manifest add release "oci-archive:$archive"
          done
          buildah manifest push --all release "docker://$image"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push dist/*.tgz "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Create the release
        run: |
          changes=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/CHANGELOG.md
          gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes "Changes and upgrade steps: $changes"
