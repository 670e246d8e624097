package harness

import (
	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/profile"
)

// Transcript returns what a screen shows above the input box, or all of it if there is none.
func (h *Harness) Transcript(s adapters.Screen) string {
	v := h.view(s)
	return v.regions[profile.InAbove] + v.regions[profile.InScreen]
}
