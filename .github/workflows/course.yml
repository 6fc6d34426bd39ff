name: course

on:
  push:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # Every lesson and solution in the emulator, on a free runner.
  cpu:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v10.0.1
        with:
          python-version: "3.12"
          enable-cache: false
      - run: uv run pytest --nbval-lax notebooks

  # Runs once the repository variable GPU_RUNNER holds the label of a runner with a GPU.
  # Never for pull requests, which would run strangers' code on that machine.
  gpu:
    if: vars.GPU_RUNNER != '' && github.event_name != 'pull_request'
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: astral-sh/setup-uv@v10.0.1
        with:
          python-version: "3.12"
          enable-cache: false
      - run: uv run pytest --require-gpu
