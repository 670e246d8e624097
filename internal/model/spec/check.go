package spec

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/policies"
)

// DefaultCheckTimeout is the time limit of a check that names none.
const DefaultCheckTimeout = 30 * time.Minute

const (
	maxAttempts     = 100
	maxCheckCommand = 16 << 10
)

// A Check is the operator's test of each turn. The zero value is no check.
type Check struct {
	// Command is for /bin/sh.
	Command string `json:"command"`
	// Attempts is how many turns a prompt may take to pass. Zero is one.
	Attempts int `json:"attempts,omitempty"`
	// Timeout is DefaultCheckTimeout if it is zero.
	Timeout policies.Duration `json:"timeout,omitzero"`
}

// Limit is the check's time limit.
func (c Check) Limit() time.Duration { return cmp.Or(c.Timeout.Duration, DefaultCheckTimeout) }

// Validate refuses a check that cannot be run.
func (c Check) Validate() error {
	switch {
	case c == Check{}:
		return nil
	case c.Command == "":
		return hint.With(errors.New("cannot set attempts or a check's timeout with no check"),
			"name a command, as in --check 'make test'")
	case strings.TrimSpace(c.Command) == "":
		return errors.New("cannot use an empty command as the check")
	case !utf8.ValidString(c.Command) || strings.ContainsRune(c.Command, 0):
		return errors.New("cannot use the check: its command is not UTF-8 text")
	case len(c.Command) > maxCheckCommand:
		return hint.With(errors.New("cannot use the check: its command is over 16 KB"), "put it in a script")
	case c.Attempts < 0 || c.Attempts > maxAttempts:
		return fmt.Errorf("cannot make %d attempts: give a number from 1 to %d", c.Attempts, maxAttempts)
	case c.Timeout.Duration < 0:
		return errors.New("cannot give the check a negative timeout")
	}
	return nil
}

// The keys of the changes to a check that Wider reports.
const (
	ChangeCheck        = "check"
	ChangeAttempts     = "attempts"
	ChangeCheckTimeout = "check_timeout"
)

// wider adds each way in which k may let more pass than last did. Any other command may.
func (k Check) wider(last Check, c *changes) {
	if last.Command == "" {
		return
	}
	c.add(k.Command != last.Command, ChangeCheck, last.Command, cmp.Or(k.Command, "none"))
	now, before := max(k.Attempts, 1), max(last.Attempts, 1)
	c.add(now > before, ChangeAttempts, strconv.Itoa(before), strconv.Itoa(now))
	c.add(k.Command != "" && k.Limit() > last.Limit(), ChangeCheckTimeout, last.Limit().String(), k.Limit().String())
}
