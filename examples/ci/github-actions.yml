# Copy this to .github/workflows/. It needs the secrets ANTHROPIC_API_KEY and
# BELAY_SIGNING_KEY, and the variable BELAY_PUBLIC_KEY: see docs/guides/ci.md.
name: agent

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do
        default: Make the tests pass

permissions:
  contents: read

jobs:
  agent:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false # the agent can read the checkout
      - name: Install the agent CLI
        run: |
          npm install --global @anthropic-ai/claude-code@2.1.358
          # Without this, Ubuntu refuses user namespaces, and the sandbox is level landlock.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - id: belay
        uses: belay/belay@COMMIT # put the full hash of the commit that you have reviewed here
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          prompt: ${{ inputs.task }}
          check: make test
          attempts: 2
          flags: --max-tokens 5000000
          signing-key: ${{ secrets.BELAY_SIGNING_KEY }}
      - name: Verify the evidence
        if: always() && steps.belay.outputs.evidence != ''
        env:
          EVIDENCE: ${{ steps.belay.outputs.evidence }}
          PUBLIC_KEY: ${{ vars.BELAY_PUBLIC_KEY }}
        run: belay verify "$EVIDENCE" --key "$PUBLIC_KEY"
