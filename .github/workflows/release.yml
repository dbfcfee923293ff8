# Pushing a tag such as v0.2.0 builds each target on its own system, tries it there, and publishes the release.
# Run by hand, it builds and tries without publishing.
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
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: linux-x64, runner: ubuntu-24.04 }
          - { target: linux-arm64, runner: ubuntu-24.04-arm }
          - { target: linux-x64-musl, runner: ubuntu-24.04 }
          - { target: linux-arm64-musl, runner: ubuntu-24.04-arm }
          - { target: darwin-x64, runner: macos-15-intel }
          - { target: darwin-arm64, runner: macos-15 }
          - { target: windows-x64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
      # Without Apple's credentials the macOS binary is signed ad hoc.
      HAS_CERTIFICATE: ${{ startsWith(matrix.target, 'darwin') && secrets.MACOS_CERTIFICATE != '' }}
      HAS_NOTARY_KEY: ${{ secrets.MACOS_NOTARY_KEY != '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: oven-sh/setup-bun@v2
        with:
          bun-version: 1.5.0
      - run: bun install --frozen-lockfile

      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(jq -j .version package.json)"

      - name: Import the Developer ID certificate
        if: env.HAS_CERTIFICATE == 'true'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
        run: |
          keychain=$RUNNER_TEMP/signing.keychain-db
          key=$(uuidgen)
          security create-keychain -p "$key" "$keychain"
          security set-keychain-settings -lut 3600 "$keychain"
          security unlock-keychain -p "$key" "$keychain"
          base64 --decode <<<"$CERTIFICATE" >"$RUNNER_TEMP/certificate.p12"
          security import "$RUNNER_TEMP/certificate.p12" -k "$keychain" -P "$PASSWORD" -T /usr/bin/codesign
          security set-key-partition-list -S apple-tool:,apple: -k "$key" "$keychain" >/dev/null
          security list-keychains -d user -s "$keychain"
          echo "MACOS_SIGN_IDENTITY=Developer ID Application" >>"$GITHUB_ENV"

      - name: Build, and on macOS sign
        run: bun run release "$TARGET"

      - name: Unpack and try the archive
        run: |
          mkdir dist/unpacked
          if [ "$TARGET" = windows-x64 ]; then
            7z x -odist/unpacked dist/release/*.zip
          else
            tar -xzf dist/release/*.tar.gz -C dist/unpacked
          fi
          folder=$(echo "$PWD"/dist/unpacked/*)
          smoke=(bun test/build/release/smoke.ts)
          case $TARGET in
            windows-*)
              "${smoke[@]}" --no-redis "$folder/mcp-redis.exe" ;;
            *-musl)
              printf 'FROM alpine:3\nRUN apk add --no-cache libstdc++ libgcc\n' | docker build --tag smoke -
              "${smoke[@]}" docker run --rm --interactive --network host --volume "$folder:/app:ro" smoke /app/mcp-redis ;;
            *)
              "${smoke[@]}" "$folder/mcp-redis" ;;
          esac

      - name: Notarize
        if: env.HAS_CERTIFICATE == 'true' && env.HAS_NOTARY_KEY == 'true'
        env:
          KEY: ${{ secrets.MACOS_NOTARY_KEY }}
          KEY_ID: ${{ secrets.MACOS_NOTARY_KEY_ID }}
          ISSUER: ${{ secrets.MACOS_NOTARY_ISSUER }}
        run: |
          echo "$KEY" >"$RUNNER_TEMP/notary.p8"
          ditto -c -k dist/unpacked "$RUNNER_TEMP/notarize.zip"
          xcrun notarytool submit "$RUNNER_TEMP/notarize.zip" --wait --output-format json \
            --key "$RUNNER_TEMP/notary.p8" --key-id "$KEY_ID" --issuer "$ISSUER" | jq -e 'debug | .status == "Accepted"'

      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.target }}
          path: dist/release/mcp-redis-*
          if-no-files-found: error
          compression-level: 0

  publish:
    if: github.event_name == 'push'
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          merge-multiple: true
      - run: sha256sum mcp-redis-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes mcp-redis-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
