name: CI
"on":
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true
defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The drift check reads the history.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: "22"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow the network namespaces in which the real clients run
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # Most of the suite needs a POSIX shell or Linux's namespaces. These run the part that is about the system itself.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - name: Keep the line endings of scripts and fixtures
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install the wheel and run the demo
        run: PYTHON=python scripts/test_wheel
      - name: Test processes, files and schedules
        run: |
          python -m pip install . hypothesis psutil pytest pytest-asyncio pytest-xdist
          python -m pytest --all tests/systems
