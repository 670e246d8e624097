package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

// applyBudget starts no supervisor for an identity that no agent uses.
func applyBudget(cmd *cobra.Command, agents, fields []string) error {
	if len(agents) == 0 {
		return nil
	}
	return withClient(func(ctx context.Context, c *supervisor.Client, names []string) (err error) {
		for _, name := range names {
			err = errors.Join(err, enforceBudget(ctx, c, name, fields))
		}
		return err
	})(cmd, agents)
}

// enforceBudget puts in force what owner.SetBudget has written to these fields, even if it
// is wider. It accepts nothing along with that, since an agent may have edited its policy.
func enforceBudget(ctx context.Context, c *supervisor.Client, name string, fields []string) error {
	st, err := c.Review(ctx, supervisor.Target{Name: name}, "")
	if err != nil || st.Policy == nil {
		return err
	}
	named := func(c policies.Change) bool {
		field, ok := strings.CutPrefix(c.Key, "budget.")
		return ok && slices.Contains(fields, field)
	}
	switch e := st.Policy; {
	case e.Error != "":
		return hint.With(fmt.Errorf("the budget is saved, but not in force for %s: %s", name, e.Error), "mend that, and see belay policy apply %s", name)
	case !slices.ContainsFunc(e.Wider, named):
		return nil
	case slices.ContainsFunc(e.Wider, func(c policies.Change) bool { return !named(c) }):
		return hint.With(fmt.Errorf("the budget is saved, but not in force for %s, whose policy has become wider in other ways too", name),
			"see them with belay policy apply %s", name)
	}
	_, err = c.Review(ctx, supervisor.Target{Name: name, Generation: st.Generation}, supervisor.Acceptance(st.Policy.ID))
	return err
}
