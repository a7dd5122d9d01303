# A tag such as v0.1.0 builds a wheel and an archive for each system, tries each, and drafts a release for a person to publish.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2022, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --strip --out dist
      - name: Try the wheel
        run: |
          python -m pip install --no-index --find-links dist lastword
          lastword demo
      - name: Check the tag against the version
        if: github.ref_type == 'tag'
        run: test "$(lastword --version)" = "lastword ${GITHUB_REF_NAME#v}"
      - name: Archive the wheel's binary
        run: |
          name=lastword-$TARGET
          python -m zipfile --extract dist/*.whl wheel
          mkdir "$name"
          install -m 755 wheel/*.data/scripts/* "$name"
          cp README.md LICENSE-APACHE LICENSE-MIT "$name"
          if [ "$RUNNER_OS" = Windows ]; then
            python -m zipfile --create "dist/$name.zip" "$name"
          else
            tar -czf "dist/$name.tar.gz" "$name"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum lastword-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." lastword-* SHA256SUMS
