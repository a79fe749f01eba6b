name: wapgate
description: Audit or publish an Apache Iceberg branch, and report on it in the job's summary.
branding:
  icon: git-merge
  color: blue

inputs:
  branch:
    description: The Iceberg branch.
    required: true
  command:
    description: "`eval` audits the branch; `publish` also publishes it if it passes."
    default: eval
  config:
    description: The path of wapgate.yaml. By default it is looked for in the workspace.
    default: ""
  args:
    description: More arguments for the command, one to a line.
    default: ""
  fail-on-approval:
    description: Whether a branch that only lacks signatures fails the step. A publish that didn't land always does.
    default: "true"
  binary:
    description: A wapgate that is already on the runner. By default one is built from this action's source.
    default: ""

outputs:
  verdict:
    description: pass, needs_approval, blocked, conflict, unsettled or error.
    value: ${{ steps.audit.outputs.verdict }}
  exit-code:
    description: wapgate's own exit code.
    value: ${{ steps.audit.outputs.exit-code }}
  json:
    description: The path of the JSON report, if there is a report.
    value: ${{ steps.audit.outputs.json }}
  markdown:
    description: The path of the Markdown report, if there is a report.
    value: ${{ steps.audit.outputs.markdown }}
  junit:
    description: The path of the JUnit report, if there is a report.
    value: ${{ steps.audit.outputs.junit }}
  sarif:
    description: The path of the SARIF report, if there is a report.
    value: ${{ steps.audit.outputs.sarif }}

runs:
  using: composite
  steps:
    - if: inputs.binary == ''
      uses: actions/setup-go@v6
      with:
        go-version-file: ${{ github.action_path }}/go.mod
        cache: false
    - if: inputs.binary == ''
      shell: bash
      run: go -C "$GITHUB_ACTION_PATH" build -buildvcs=false -o "$RUNNER_TEMP/wapgate" ./cmd/wapgate
    - id: audit
      shell: bash
      # Inputs travel as variables, so that a branch's name is never run as script.
      env:
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_FAIL_ON_APPROVAL: ${{ inputs.fail-on-approval }}
        INPUT_BINARY: ${{ inputs.binary }}
      run: bash "$GITHUB_ACTION_PATH/integrations/github/run.sh"
