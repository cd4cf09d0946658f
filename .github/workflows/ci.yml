name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    container: python:3.15  # Debian, as .ci/run expects
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - run: bash .ci/run

  start-and-predict:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - name: Install as a user does
        run: python run.py list
      - name: Install Chromium
        run: |
          python -m pip install playwright --constraint requirements-lock.txt
          python -m playwright install chromium
      - name: Start the app and draw a digit
        run: python run.py test -k test_run_script_serves_app_and_predicts
