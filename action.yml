name: Review neural-network claims
description: Checks, audits and verifies .npm studies. Loads no model and runs no code from the branch.

inputs:
  path:
    description: The script, or the folder of scripts, to review.
    default: .
  base:
    description: The revision to compare with. If it is empty, the locks' history is not checked.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  require:
    description: The standings that every claim must have, such as "supported not_evaluated".
    default: ""
  python-version:
    description: The Python that runs the review.
    default: "3.11"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - name: Install npm-lang
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        NPML_SOURCE: ${{ github.action_path }}
        PIP_CONSTRAINT: ${{ github.action_path }}/constraints.txt
      run: bash "$GITHUB_ACTION_PATH/npm_lang/templates/install.sh"
    - name: Review
      shell: bash
      env:
        NPML_PATH: ${{ inputs.path }}
        NPML_BASE: ${{ inputs.base }}
        NPML_REQUIRE: ${{ inputs.require }}
      run: bash "$GITHUB_ACTION_PATH/npm_lang/templates/review.sh"
