package run

import (
	"time"

	"github.com/belay/belay/internal/model/spec"
)

// LeftOut is something that the keeper found the agent cannot have. What was known before the launch is in
// spec.Resolved, and a refused connection is a Refused. Record each thing once.
type LeftOut spec.LeftOut

func (LeftOut) kind() string { return "left_out" }

func (LeftOut) apply(*Facts, time.Time) error { return nil }
