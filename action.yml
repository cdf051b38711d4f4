name: keyward
description: Install keyward, and check a Redis key schema, the code that uses it, or a dump
branding:
  icon: database
  color: red
inputs:
  args:
    description: What to run, such as `lint --format github`, quoted as for a POSIX shell. If empty, keyward is only put on PATH
    default: ""
  wheel:
    description: A wheel's path or URL, or a pip requirement. If empty, keyward is built from this action's source with the runner's Rust
    default: ""
  working-directory:
    description: Where to run it
    default: .
runs:
  using: composite
  steps:
    # The inputs go through the environment, so that no shell reads them.
    - shell: bash
      run: python3 "$GITHUB_ACTION_PATH/packaging/action.py"
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_WHEEL: ${{ inputs.wheel }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
