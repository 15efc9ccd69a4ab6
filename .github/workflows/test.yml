# Runs the tests on real systems, where .ci/run can only emulate them.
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
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-latest, macos-latest]
        go: [stable]
        include:
          - os: ubuntu-24.04
            go: "1.24" # the go line of go.mod
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ matrix.go }}
      - run: go vet ./...
      - run: go test -tags audit ./...
      - run: go test -short -tags audit -race ./...
      - run: go test -short -tags audit,purego ./...
      - run: go test -tags sched -run 'Sched|Freeze' ./...
      - name: Check histories of real threads
        run: go test ./...
        working-directory: verify
