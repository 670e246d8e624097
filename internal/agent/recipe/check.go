package recipe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/model/spec"
)

// overlayCheck is Overlay for the keys of the check. A later file or a flag may still add the command.
func (r *Recipe) overlayCheck(b Body, at conf.Place, dir string) error {
	if b.Check != "" {
		if err := r.vetCheck(b.Check); err != nil {
			return at.At("check").Wrong(err)
		}
		r.Check, r.checkDir = b.Check, dir
	}
	if err := (spec.Check{Command: "any", Attempts: b.Attempts}).Validate(); err != nil {
		return at.At("attempts").Wrong(err)
	}
	r.Attempts = cmp.Or(b.Attempts, r.Attempts)
	if b.CheckTimeout != "" {
		if err := r.checkTimeout.UnmarshalText([]byte(b.CheckTimeout)); err != nil {
			return at.At("check_timeout").Refuse("leave it out for 30 minutes", "%w", err)
		}
		r.CheckTimeout = r.checkTimeout.String()
	}
	return nil
}

func (r *Recipe) vetCheck(command string) error {
	declared := map[string]string{}
	for name := range r.Args {
		declared[name] = ""
	}
	err := cmp.Or(spec.Check{Command: command}.Validate(), r.check(command, declared), checkNoAnswers(command))
	if err != nil {
		return err
	}
	if name := r.freeText(command); name != "" {
		return fmt.Errorf("a shell would read the value of {%s} as code", name)
	}
	for _, match := range placeholder().FindAllString(command, -1) {
		if slices.Contains(spec.RuntimeNames, strings.Trim(match, "${}")) && !strings.HasPrefix(match, "{{") {
			return fmt.Errorf("a check cannot use %s, which belongs to the agent's own run", match)
		}
	}
	return nil
}
