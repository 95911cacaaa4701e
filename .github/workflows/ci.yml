name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    container: debian:12 # .ci/run installs Debian's Chromium and promtool, as root
    timeout-minutes: 45
    steps:
      - run: apt-get update && apt-get install -y ca-certificates curl git make
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run
