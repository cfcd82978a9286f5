# When this fails, follow "Supporting a new JAX release" in docs/development.md.
name: Latest JAX

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  latest:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The newest, since pip passes over a JAX that has dropped the Python it runs on.
          python-version: "3.x"
      - run: python -m pip install nox
      - run: nox -s latest
