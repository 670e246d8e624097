package systemd

import (
	"fmt"
	"strings"
	"unicode"
)

const unit = `[Unit]
Description=belay, the supervisor of AI agents

[Service]
ExecStart=%s service run
Environment=%s
# Restart after belay shutdown too, so that later agents also belong to this unit.
Restart=always
RestartSec=1
# One agent that runs out of memory must not end the others.
OOMPolicy=continue
TasksMax=infinity
TimeoutStopSec=30

[Install]
WantedBy=default.target
`

// Unit returns a user unit that keeps the supervisor of a state directory running.
func Unit(executable, stateDir string) (string, error) {
	switch {
	case strings.ContainsFunc(executable+stateDir, unicode.IsControl):
		return "", fmt.Errorf("cannot put %q and %q in a unit: one holds a control character", executable, stateDir)
	case strings.ContainsAny(executable, `"'\`):
		return "", fmt.Errorf("cannot put %s in a unit: systemd runs no path with a quote or a backslash", executable)
	}
	return fmt.Sprintf(unit, quote(executable), quote("BELAY_STATE="+stateDir)), nil
}

func quote(word string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(word) + `"`
}
