# Builds both programs and runs the quick suite, on Linux and macOS. It adds what
# .ci/run cannot do from Debian: the macOS Keychain code needs cgo and Apple's SDK.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    env:
      CGO_ENABLED: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod

      - name: Build
        run: |
          go vet ./...
          go build -o bin/ ./cmd/...

      # Without cgo the build would pass too, with no Keychain in it.
      - name: Check that the Keychain is linked
        if: runner.os == 'macOS'
        run: go version -m bin/fwlog | grep github.com/keybase/go-keychain

      # With CI set, a test fails where it lacks an outside program. Only .ci/run installs them all.
      - name: Test
        run: env -u CI go test ./...
