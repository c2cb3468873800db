name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  run:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # .ci/run installs its servers as root on Debian.
    container:
      image: debian:12
      options: --init
    steps:
      - run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends ca-certificates git python3 sqlite3
      - uses: actions/checkout@v4
        with:
          # The tests of upgrades run the released commits.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: |
          git config --global --add safe.directory '*'
          bash .ci/run
