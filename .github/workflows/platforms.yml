# The README's commands, on each platform that meme is meant for.
name: platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheels:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: pip install uv
      - run: python .ci/wheels.py

  readme:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      BIN: ${{ matrix.os == 'windows-latest' && '.venv/Scripts' || '.venv/bin' }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: python -m venv .venv
      - name: Install torch without CUDA
        if: runner.os == 'Linux'
        run: .venv/bin/pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu
      - name: Install XGBoost's OpenMP
        if: runner.os == 'macOS'
        run: brew install libomp
      - name: Install make
        if: runner.os == 'Windows'
        run: choco install make --no-progress
      - run: make demo
      - name: Train on the demo's memes and label them, with every thread
        run: |
          "$BIN/meme" run meme-demo/data --out first
          "$BIN/meme" predict first meme-demo/data --out answers.csv
      - name: Install the browser that the tests drive
        run: |
          make .venv/.dev
          "$BIN/playwright" install --with-deps chromium
      - run: make lint
        if: runner.os == 'Linux'
      - run: make test
        if: runner.os != 'Windows'
      - name: Test all but the signals and limits that Windows lacks
        if: runner.os == 'Windows'
        run: .venv/Scripts/pytest -q -n 2 --ignore tests/test_faults.py
