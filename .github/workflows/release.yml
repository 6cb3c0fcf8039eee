name: Release

# A tag such as v0.2.0 makes a draft release with the archives, for a maintainer to publish.
# Run by hand on a branch, it only builds and tries them.
on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        # Each is built and tried on its own kind of machine. A static glibc must be 2.34 or later to have DNS built in.
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: .ci/try-archive "$(scripts/archive)"
      - name: Check that the tag is the program's version
        if: github.ref_type == 'tag'
        run: test "$(target/release/skein --version)" = "skein ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: target/dist/*.tar.gz*
          if-no-files-found: error

  draft:
    needs: archive
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - run: sha256sum --check ./*.sha256
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "skein ${GITHUB_REF_NAME#v}" --notes "" ./*.tar.gz*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
