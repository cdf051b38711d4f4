# A tag such as v0.1.0 builds, tries and publishes a release. Started by hand, it publishes nothing.
name: release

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
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: x86_64-pc-windows-gnu, runner: ubuntu-24.04 }
          - { target: x86_64-apple-darwin, runner: macos-15 }
          - { target: aarch64-apple-darwin, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Compare the tag with the version
        if: github.event_name == 'push'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - if: contains(matrix.target, 'windows')
        run: sudo apt-get update && sudo apt-get install --yes gcc-mingw-w64-x86-64-win32
      - run: |
          rustup target add "$TARGET"
          binary=$(packaging/build "$TARGET")
          cp "$binary" "$RUNNER_TEMP/$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.target }}
          path: ${{ runner.temp }}/${{ matrix.target }}
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          path: binaries
          merge-multiple: true
      - run: |
          builds=()
          for binary in binaries/*; do builds+=("${binary##*/}=$binary"); done
          packaging/dist dist "${builds[@]}"
          cd dist && sha256sum keyward* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  # Each platform runs its own packages before anything is published.
  try:
    needs: pack
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, wheel: manylinux2014_x86_64, npm: linux-x64 }
          - { runner: ubuntu-24.04-arm, wheel: manylinux2014_aarch64, npm: linux-arm64 }
          - { runner: windows-2025, wheel: win_amd64, npm: win32-x64 }
          - { runner: macos-15-intel, wheel: macosx_10_12_x86_64, npm: darwin-x64 }
          - { runner: macos-15, wheel: macosx_11_0_arm64, npm: darwin-arm64 }
    runs-on: ${{ matrix.runner }}
    env:
      AUDIT: audit examples/mall/dump.rdb -s examples/mall/keyward.toml --fail-on never
      WHEEL: ${{ matrix.wheel }}
      NPM: ${{ matrix.npm }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - id: wheel
        run: echo "path=$(ls dist/*-"$WHEEL".whl)" >>"$GITHUB_OUTPUT"
      - uses: ./
        with:
          wheel: ${{ steps.wheel.outputs.path }}
          args: ${{ env.AUDIT }}
      - run: |
          npm install --offline ./dist/keyward-redis-[0-9]*.tgz ./dist/keyward-redis-"$NPM"-*.tgz
          xargs node_modules/.bin/keyward <<<"$AUDIT"

  image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: |
          docker build --tag keyward .
          docker run --rm --volume "$PWD/examples/mall:/work:ro" keyward audit dump.rdb --fail-on never
          docker save --output image.tar keyward
      - uses: actions/upload-artifact@v4
        with:
          name: image
          path: image.tar

  publish:
    if: github.event_name == 'push'
    needs: [try, image]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write # The GitHub release.
      id-token: write # Trusted publishing on PyPI.
      packages: write # The image.
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - uses: actions/download-artifact@v5
        with:
          name: image
      - run: mkdir wheels && cp dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: wheels
      - name: Publish to npm, the binaries before the package that needs them
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for package in ./dist/keyward-redis-[a-z]*.tgz ./dist/keyward-redis-[0-9]*.tgz; do npm publish "$package"; done
      - name: Publish the image and the GitHub release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          docker load --input image.tar
          docker tag keyward "$image"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$image"
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --notes "See CHANGELOG.md."
