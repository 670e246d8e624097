name: belay
description: Run an AI agent in a sandbox, and get its answer, its patch, the check's verdict and a signed record

inputs:
  prompt:
    description: What the agent is to do. Leave it out for a command that needs none
    default: ""
  command:
    description: The agent's command line. Quotes group words, and nothing is expanded
    default: claude --dangerously-skip-permissions
  check:
    description: A shell command that must pass after the agent's turn, such as make test
    default: ""
  attempts:
    description: How many turns the agent gets to pass the check
    default: ""
  timeout:
    description: How long the agent may run
    default: 20m
  max-cost:
    description: How many US dollars it may spend on models
    default: ""
  flags:
    description: More flags for belay run, such as --policy ci.toml, written as the command is
    default: ""
  working-directory:
    description: Where the agent works
    default: .
  signing-key:
    description: The text of a key from belay key new. Without one, the runner's own key signs
    default: ""
  artifact:
    description: The name under which the evidence is uploaded, different for each job. Empty uploads nothing
    default: belay-evidence
  belay:
    description: The belay program to use. By default it is built from this action's own source, which needs Go
    default: ""

outputs:
  outcome:
    description: done, failed, blocked, interrupted or unknown
    value: ${{ steps.run.outputs.outcome }}
  exit-code:
    description: The exit code of belay run
    value: ${{ steps.run.outputs.exit-code }}
  cost-usd:
    description: What all turns cost, or empty if that is not known
    value: ${{ steps.run.outputs.cost-usd }}
  check-passed:
    description: true or false, or empty if there is no check
    value: ${{ steps.run.outputs.check-passed }}
  changed:
    description: Whether the patch holds a change, or empty if there is no patch
    value: ${{ steps.run.outputs.changed }}
  evidence:
    description: The folder of the export
    value: ${{ steps.run.outputs.evidence }}
  result-file:
    description: The path of result.json
    value: ${{ steps.run.outputs.result-file }}
  answer-file:
    description: The path of answer.md, or empty if there is no answer
    value: ${{ steps.run.outputs.answer-file }}
  patch-file:
    description: The path of changes.patch, or empty if there is none
    value: ${{ steps.run.outputs.patch-file }}
  check-log:
    description: The path of check.log, or empty if there is none
    value: ${{ steps.run.outputs.check-log }}

runs:
  using: composite
  steps:
    - id: build
      if: inputs.belay == ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/packaging/action/build"
    - id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_BELAY: ${{ inputs.belay || steps.build.outputs.belay }}
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_ATTEMPTS: ${{ inputs.attempts }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_SIGNING_KEY: ${{ inputs.signing-key }}
      run: exec "$GITHUB_ACTION_PATH/packaging/action/run"
    - if: always() && inputs.artifact != '' && steps.run.outputs.evidence != ''
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.run.outputs.evidence }}
        include-hidden-files: true # the manifest lists them too
