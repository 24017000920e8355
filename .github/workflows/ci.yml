name: CI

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
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The tests need Chromium as a Debian package, which Ubuntu lacks.
    container: debian:12
    timeout-minutes: 90
    steps:
      - name: Install Git and make
        run: apt-get update && apt-get install --yes --no-install-recommends git make ca-certificates
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$PWD"
      - run: make data
      - run: .ci/run
