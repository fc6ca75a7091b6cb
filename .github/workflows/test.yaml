name: Test

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 5 1 * *" # new releases of dependencies can break an unchanged package

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, readme, census, docs]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: |
            3.13
            3.14
      - run: bash .ci/run ${{ matrix.stage }}

  other-systems:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Install without a compiler
        run: python -m pip install --only-binary ":all:" .
      - run: python -m pip install ".[test]"
      - run: python -m pytest
