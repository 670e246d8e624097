package runner

import (
	"github.com/belay/belay/internal/model/spec"
)

// Slots is what a Runner needs of the queue.
type Slots interface {
	// Requeue has an item that has ended wait for a slot, and then calls Resume. It is safe to repeat.
	// isItem is false for an agent that is not from the queue.
	Requeue(name string, f spec.FollowUp) (isItem bool, err error)
}
