name: GPU

# Started by hand only: a pull request must not run code on a self-hosted machine.
on:
  workflow_dispatch:
    inputs:
      base:
        description: The commit to compare with, such as origin/main
        default: HEAD~1
      extra:
        description: The extra that suits the runner's driver
        type: choice
        options: [cuda13, cuda12]
      tier:
        description: The benchmark tier
        type: choice
        options: [quick, large]

permissions:
  contents: read

concurrency: gpu

jobs:
  gpu:
    runs-on: [self-hosted, linux]
    timeout-minutes: 360
    env:
      BASE: ${{ inputs.base }}
      GPU_HCLUST_BENCH_EXTRA: ${{ inputs.extra }}
      GPU_HCLUST_BENCH_TIER: ${{ inputs.tier }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install ".[test,bench,$GPU_HCLUST_BENCH_EXTRA]"
      - name: Check the results on the card
        run: .venv/bin/python -m benchmarks.gpu_check
      - name: Compare with the base commit
        working-directory: benchmarks
        run: |
          ../.venv/bin/asv machine --yes
          ../.venv/bin/asv continuous --factor 1.25 -a rounds=2 "$BASE" HEAD
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: asv-results
          path: .asv/results
          include-hidden-files: true
