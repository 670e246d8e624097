package spec

import (
	"fmt"
	"math"

	"github.com/belay/belay/policies"
)

// Caps bound what an agent spends on models, beside its policy's budget. The lower holds, and zero is no cap.
type Caps struct {
	USD    float64 `json:"usd,omitempty"`
	Tokens int64   `json:"tokens,omitempty"`
}

// Check refuses a cap that cannot be meant.
func (c Caps) Check() error {
	switch {
	case c.USD < 0 || c.USD >= 1e9 || math.IsNaN(c.USD):
		return fmt.Errorf("cannot cap the cost at %v dollars", c.USD)
	case c.Tokens < 0:
		return fmt.Errorf("cannot cap the tokens at %d", c.Tokens)
	}
	return nil
}

// Limit returns a budget that is also within the caps.
func (c Caps) Limit(b policies.Budget) policies.Budget {
	lower := b.Tighter(policies.Budget{USD: c.USD, Tokens: c.Tokens})
	b.USD, b.Tokens = lower.USD, lower.Tokens
	return b
}

// ModelBudget returns "tokens" or "dollars" if a budget limits what the agent spends on models, and otherwise "".
func ModelBudget(b policies.Budget) string {
	switch {
	case b.Tokens > 0:
		return "tokens"
	case b.USD > 0:
		return "dollars"
	}
	return ""
}
