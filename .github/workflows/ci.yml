name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        # Each change runs `make test`; the nightly and manual runs are the long ones.
        target: >-
          ${{ fromJSON((github.event_name == 'push' || github.event_name == 'pull_request')
          && '["test"]' || '["regress SEED=random", "signoff"]') }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements*.lock
      - name: Cache the tools
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/msgengine/tools
            ~/.cache/msgengine/verilator-runtime
          key: tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('tb/build/tools.py', 'tb/build/verilator.py') }}
      - name: Cache the builds
        uses: actions/cache@v4
        with:
          path: sim_build/builds
          key: builds-${{ runner.os }}-${{ runner.arch }}-${{ github.run_id }}-${{ strategy.job-index }}
          restore-keys: builds-${{ runner.os }}-${{ runner.arch }}-
      - name: Install GTKWave, which one test opens
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends gtkwave xvfb xauth
      - name: Install PyTorch, without which its tests are skipped and make signoff fails
        run: make venv && .venv/bin/pip install --quiet -c requirements.lock torch==2.13.0
      - run: make ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ strategy.job-index }}
          path: |
            sim_build/*.xml
            sim_build/logs
            sim_build/waves
