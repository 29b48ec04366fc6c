name: leakcheck
description: Find data leakage in machine-learning scripts and notebooks
branding:
  icon: droplet
  color: blue
inputs:
  paths:
    description: Files and folders to check, one on each line
    default: .
  args:
    description: More options for `leakcheck check`, separated by spaces
    default: ""
  since:
    description: A commit. Only the leaks that it doesn't have are reported; empty for all
    default: ""
  python-version:
    description: The Python that runs leakcheck, 3.14 or later
    default: "3.15"
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - id: install
      name: Install leakcheck
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/leakcheck"
        scripts=$([ "$RUNNER_OS" = Windows ] && echo Scripts || echo bin)
        "$RUNNER_TEMP/leakcheck/$scripts/python" -m pip install --quiet "$GITHUB_ACTION_PATH"
        echo "command=$RUNNER_TEMP/leakcheck/$scripts/leakcheck" >> "$GITHUB_OUTPUT"
    - name: Check
      shell: bash
      env:
        # Inputs reach the script as variables, so that none can be read as a command.
        PATHS: ${{ inputs.paths }}
        ARGS: ${{ inputs.args }}
        SINCE: ${{ inputs.since }}
        LEAKCHECK: ${{ steps.install.outputs.command }}
        PYTHONUTF8: "1"
      run: |
        paths=()
        while IFS= read -r path; do [ -z "$path" ] || paths+=("$path"); done <<< "$PATHS"
        read -ra args <<< "${ARGS//$'\n'/ }"
        if [ -n "$SINCE" ]; then
          # A checkout holds one commit unless it was asked for more.
          if ! git rev-parse --verify --quiet --end-of-options "$SINCE^{commit}" > /dev/null; then
            git fetch --quiet --no-tags --depth=1 --end-of-options origin "${SINCE#origin/}"
            SINCE=FETCH_HEAD
          fi
          args+=("--since=$SINCE")
        fi
        check() { "$LEAKCHECK" check "${args[@]}" "$@" -- "${paths[@]}"; }
        status=0
        check --output-format github || status=$?
        # Indented, the report is a code block that no line of it can close.
        {
          printf '### leakcheck\n\n'
          NO_COLOR=1 check --output-format concise 2>&1 | tail -n 1000 | sed 's/^/    /' || true
        } >> "$GITHUB_STEP_SUMMARY"
        exit "$status"
