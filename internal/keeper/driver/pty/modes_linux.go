package pty

import (
	"io"
	"sync"
	"unicode/utf8"

	"github.com/belay/belay/internal/term/keyboard"
)

// keyModes gives the agent the modified keys that it has asked for, in a pane that has no such protocol of its own.
type keyModes struct {
	// own is false if the pane's terminal answers the agent itself. Then only restore acts.
	own bool
	// changed takes what a viewer must send its terminal.
	changed func(request string)

	mu    sync.Mutex
	state keyboard.State
	keys  keyboard.Translator
	// stale means that the pane has not yet been asked for what stands in for the agent's modes.
	stale bool
}

// wrote follows the agent's output. It returns the answers for the agent, and what the pane gets after that output.
func (k *keyModes) wrote(p []byte) (answers, forPane string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	answers, set := k.state.Feed(p)
	if !k.own {
		return "", ""
	}
	if set {
		k.stale = true
		k.changed(k.state.Modes().Request())
	}
	last, size := utf8.DecodeLastRune(p)
	if k.stale && !k.state.InSequence() && (last != utf8.RuneError || size > 1) {
		k.stale = false
		forPane = k.state.Modes().OtherKeysRequest()
	}
	return answers, forPane
}

// typed returns the pane's input as the agent should get it.
func (k *keyModes) typed(p []byte) []byte {
	if !k.own {
		return p
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.keys.Translate(p, k.state.Modes())
}

// asked returns the modes that the agent has asked for.
func (k *keyModes) asked() keyboard.Modes {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state.Modes()
}

// restore turns off what a dead agent has left on. Without a pane, that is in the operator's own terminal.
func (k *keyModes) restore(terminal io.Writer) {
	if k.asked() != (keyboard.Modes{}) {
		_, _ = io.WriteString(terminal, keyboard.Reset)
	}
}
