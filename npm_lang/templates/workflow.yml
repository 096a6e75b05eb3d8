# Reviews the claims of a pull request. It loads no model and runs no code from the branch.
# A pull request can edit this file, so read any change to it.
name: Review claims

on: pull_request

permissions:
  contents: read

env:
  # Where npm-lang comes from: git+URL@COMMIT.
  NPML_SOURCE: ${{ vars.NPML_SOURCE }}
  NPML_PATH: .
  # The standings that every claim must have, such as "supported". A plan that is registered and
  # not yet run is "not_evaluated".
  NPML_REQUIRE: ""

defaults:
  run:
    shell: bash

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - name: Check that the source is pinned
        run: |
          if [[ ! $NPML_SOURCE =~ ^git\+(https|ssh|file)://[^[:space:]#?]+@[0-9a-f]{40}$ ]]; then
            echo "::error::Set the repository variable NPML_SOURCE to git+URL@COMMIT:" \
              "a repository of npm-lang that you trust, and all 40 digits of a commit."
            exit 1
          fi
      - id: python
        uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.11"
          update-environment: false
      - name: Install npm-lang
        env:
          PYTHON: ${{ steps.python.outputs.python-path }}
        run: |
          # install.sh
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Review
        env:
          NPML_BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          # review.sh
