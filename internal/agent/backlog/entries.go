package backlog

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// Entries returns an entry for each item, on top of what the operator typed. A typed prompt follows each item's own.
// If an agent could have written the file, whatever it allows beyond the flags needs the operator's consent.
func (b Backlog) Entries(typed api.QueueEntry) ([]api.QueueEntry, error) {
	dir, err := filepath.Abs(typed.Spec.Dir)
	if err != nil {
		return nil, err
	}
	dir = fspath.Real(dir)
	var entries []api.QueueEntry
	var wider []policies.Change
	seen := map[string]int{}
	for i, item := range b.Items {
		entry := api.QueueEntry{Spec: item.onto(typed.Spec), Needs: slices.Concat(typed.Needs, item.Needs)}
		if len(entry.Spec.Command) == 0 {
			return nil, hint.With(fmt.Errorf("%s: item %s has no command", b.Name, item.label(i)),
				"put the agent's command after --, as in -- claude")
		}
		// The same words twice in one file are two items.
		identity := fmt.Sprintf("%q %q %q %q", dir, item.Name, strings.Fields(item.Prompt), item.Command)
		seen[identity]++
		entry.Key = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, identity, seen[identity])))
		entries = append(entries, entry)
		wider = append(wider, widerThan(entry.Spec, typed.Spec, "item."+item.label(i)+".")...)
	}
	if b.ByAgent && !typed.Spec.Accept.Covers(wider) {
		return nil, spec.ErrWider("the items of "+b.Name, wider)
	}
	return entries, nil
}

func (item Item) onto(r spec.Request) spec.Request {
	r.Name = item.Name
	r.Prompt = strings.TrimSpace(strings.TrimSpace(item.Prompt) + "\n\n" + r.Prompt)
	if len(item.Command) > 0 {
		r.Command = item.Command
	}
	r.Check = cmp.Or(item.Check, r.Check)
	r.Attempts = cmp.Or(item.Attempts, r.Attempts)
	r.CheckTimeout = cmp.Or(item.CheckTimeout.Duration, r.CheckTimeout)
	r.Timeout = cmp.Or(item.Timeout.Duration, r.Timeout)
	r.MaxCost = cmp.Or(item.MaxCost, r.MaxCost)
	r.MaxTokens = cmp.Or(item.MaxTokens, r.MaxTokens)
	r.Base = cmp.Or(item.Base, r.Base)
	r.Setup = cmp.Or(item.Setup, r.Setup)
	r.Copy = slices.Concat(r.Copy, item.Copy)
	return r
}

// widerThan lists what an item's request allows, or decides for a landing, that the typed one does not.
func widerThan(r, typed spec.Request, prefix string) (changes []policies.Change) {
	add := func(wider bool, key string, from, to any) {
		if wider {
			changes = append(changes, policies.Change{Key: prefix + key, From: fmt.Sprint(from), To: fmt.Sprint(to)})
		}
	}
	add(!slices.Equal(r.Command, typed.Command), "command",
		fmt.Sprintf("%q", typed.Command), fmt.Sprintf("%q", r.Command))
	add(r.Check != typed.Check, "check", typed.Check, r.Check)
	add(r.Setup != typed.Setup, "setup", typed.Setup, r.Setup)
	add(r.Base != typed.Base, "base", typed.Base, r.Base)
	add(len(r.Copy) > len(typed.Copy), "copy", "", strings.Join(r.Copy[len(typed.Copy):], ", "))
	add(r.Attempts > max(typed.Attempts, 1), "attempts", max(typed.Attempts, 1), r.Attempts)
	checkTimeout := cmp.Or(typed.CheckTimeout, spec.DefaultCheckTimeout)
	add(r.CheckTimeout > checkTimeout, "check_timeout", checkTimeout, r.CheckTimeout)
	add(typed.Timeout > 0 && r.Timeout > typed.Timeout, "timeout", typed.Timeout, r.Timeout)
	add(typed.MaxCost > 0 && r.MaxCost > typed.MaxCost, "max_cost", typed.MaxCost, r.MaxCost)
	add(typed.MaxTokens > 0 && r.MaxTokens > typed.MaxTokens, "max_tokens", typed.MaxTokens, r.MaxTokens)
	return changes
}
