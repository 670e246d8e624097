package spec

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/model/keys"
)

// An Action is something that `belay control` may do to an agent. It has one of Prompt, Keys and Signal.
type Action struct {
	Description string `toml:"description,omitempty" json:"description,omitempty"`
	// Prompt is delivered with the caller's input in place of InputMark.
	Prompt string   `toml:"prompt,omitempty" json:"prompt,omitempty"`
	Keys   []string `toml:"keys,omitempty" json:"keys,omitempty"`
	// Signal is one of Signals, for the agent's process group.
	Signal string `toml:"signal,omitempty" json:"signal,omitempty"`
}

// InputMark stands for an action's input.
const InputMark = "{input}"

// Signals are those that an Action may send.
var Signals = map[string]syscall.Signal{
	"HUP":  syscall.SIGHUP,
	"INT":  syscall.SIGINT,
	"USR1": syscall.SIGUSR1,
	"USR2": syscall.SIGUSR2,
}

// TakesInput reports whether the action needs an input. Other actions refuse one.
func (a Action) TakesInput() bool { return strings.Contains(a.Prompt, InputMark) }

// Check returns an error if the action or its name is invalid.
func (a Action) Check(name string) error {
	if CheckName(name) != nil {
		return errors.New("its name must be ASCII letters, digits, '-' and '_'")
	}
	if kinds := min(len(a.Prompt), 1) + min(len(a.Keys), 1) + min(len(a.Signal), 1); kinds != 1 {
		return errors.New("it needs exactly one of prompt, keys and signal")
	}
	if _, known := Signals[a.Signal]; a.Signal != "" && !known {
		return fmt.Errorf("its signal must be one of %s", strings.Join(slices.Sorted(maps.Keys(Signals)), ", "))
	}
	for _, key := range a.Keys {
		if _, err := keys.Encode(key, false); err != nil {
			return err
		}
	}
	return nil
}
