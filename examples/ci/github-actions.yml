# Copy this to .github/workflows/. It needs the secrets ANTHROPIC_API_KEY and
# BELAY_SIGNING_KEY, and the variable BELAY_PUBLIC_KEY: see docs/guides/ci.md.
name: agent

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do
        default: Review the last commit, and write what you find to review.md

permissions:
  contents: read

jobs:
  agent:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false # the agent can read the checkout
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - name: Install
        run: |
          go install github.com/belay/belay/cmd/belay@latest
          npm install --global @anthropic-ai/claude-code
          # Without this, Ubuntu refuses user namespaces, and the sandbox is level landlock.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Store the signing key outside the checkout
        env:
          KEY: ${{ secrets.BELAY_SIGNING_KEY }}
        run: umask 077 && printf '%s\n' "$KEY" > "$RUNNER_TEMP/belay.key"
      - name: Run the agent
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          BELAY_SIGNING_KEY_FILE: ${{ runner.temp }}/belay.key
          TASK: ${{ inputs.task }}
        # With exec, the signals of a cancelled job reach belay.
        run: |
          exec belay run --name agent --timeout 20m --prompt "$TASK" --artifact review.md \
            --out "$RUNNER_TEMP/evidence" --events "$RUNNER_TEMP/evidence/events.jsonl" \
            -- claude --dangerously-skip-permissions
      - name: Summarise
        if: always()
        run: belay report >> "$GITHUB_STEP_SUMMARY"
      - name: Verify
        if: always()
        env:
          PUBLIC_KEY: ${{ vars.BELAY_PUBLIC_KEY }}
        run: belay verify "$RUNNER_TEMP/evidence" --key "$PUBLIC_KEY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evidence
          path: ${{ runner.temp }}/evidence
          include-hidden-files: true # the manifest lists them too
