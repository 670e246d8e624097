package policies

import (
	"cmp"
	"fmt"
	"slices"
)

// A Change is one difference between two policies. For a list, From is an entry that was removed, or To is one
// that was added.
type Change struct {
	Key  string `json:"key"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

func (c Change) String() string {
	switch {
	case c.From == "":
		return fmt.Sprintf("%s: + %q", c.Key, c.To)
	case c.To == "":
		return fmt.Sprintf("%s: - %q", c.Key, c.From)
	}
	return fmt.Sprintf("%s: %s -> %s", c.Key, c.From, c.To)
}

// Tighter returns the policy that allows only what both p and edit allow. Paths
// are compared by their spelling alone, because a link can lead anywhere.
func (p Policy) Tighter(edit Policy) Policy {
	a, b := p.Sandbox, edit.Sandbox
	t := Policy{
		Extends: edit.Extends,
		MinTier: max(p.MinTier, edit.MinTier),
		Budget:  p.Budget.Tighter(edit.Budget),
		Sandbox: Sandbox{
			Level:     max(a.Level, b.Level),
			MaxLevel:  max(a.MaxLevel, b.MaxLevel),
			Relaxed:   a.Relaxed && b.Relaxed,
			Keys:      KeysOutside,
			SSHAgent:  a.SSHAgent && b.SSHAgent,
			Write:     common(a.Write, b.Write),
			Read:      common(a.Read, b.Read),
			Hide:      union(b.Hide, a.Hide),
			Env:       common(a.Env, b.Env),
			Tools:     common(a.Tools, b.Tools),
			CLIConfig: common(a.CLIConfig, b.CLIConfig),
			Caches:    common(a.Caches, b.Caches),
		},
		Network: p.Network.intersect(edit.Network),
		Memory:  p.Memory.intersect(edit.Memory),
		Manage:  Manage{Tools: common(p.Manage.Tools, edit.Manage.Tools)},
		Export:  Export{Private: p.Export.Private || edit.Export.Private},
		Land:    p.Land.tighter(edit.Land),
		Limits: Limits{
			Wall:      Duration{lower(p.Limits.Wall.Duration, edit.Limits.Wall.Duration)},
			Stall:     Duration{lower(p.Limits.Stall.Duration, edit.Limits.Stall.Duration)},
			HubOutage: Duration{lower(p.Limits.HubOutage.Duration, edit.Limits.HubOutage.Duration)},
			Memory:    Size{lower(p.Limits.Memory.Bytes, edit.Limits.Memory.Bytes)},
			Processes: lower(p.Limits.Processes, edit.Limits.Processes),
		},
	}
	t.Credentials = intersectCredentials(p.Credentials, edit.Credentials)
	if a.MaxABI != 0 && b.MaxABI != 0 {
		t.Sandbox.MaxABI = max(a.MaxABI, b.MaxABI)
	}
	if a.Keys == b.Keys {
		t.Sandbox.Keys = a.Keys
	}
	return t
}

// Wider lists what edit allows and p does not.
func (p Policy) Wider(edit Policy) []Change {
	wider := p.Tighter(edit).Diff(edit)
	// An entry that only the tighter policy has is covered by one that edit adds, so removals are left out.
	// What is no longer hidden is the exception.
	return slices.DeleteFunc(wider, func(c Change) bool {
		return c.To == "" && c.Key != "sandbox.hide" || c.Key == "budget.contacts" && p.Budget.reaches(c.To)
	})
}

// Diff lists every difference from p to next.
func (p Policy) Diff(next Policy) []Change {
	a, b := p.Sandbox, next.Sandbox
	return slices.Concat(
		value("min_tier", p.MinTier, next.MinTier),
		value("sandbox.level", a.Level, b.Level),
		value("sandbox.max_level", a.MaxLevel, b.MaxLevel),
		limit("sandbox.max_landlock_abi", a.MaxABI, b.MaxABI),
		value("sandbox.relaxed", a.Relaxed, b.Relaxed),
		list("sandbox.write", a.Write, b.Write),
		list("sandbox.read", a.Read, b.Read),
		list("sandbox.hide", a.Hide, b.Hide),
		list("sandbox.env", a.Env, b.Env),
		list("sandbox.cli_config", a.CLIConfig, b.CLIConfig),
		list("sandbox.tools", a.Tools, b.Tools),
		list("sandbox.caches", a.Caches, b.Caches),
		value("sandbox.keys", a.Keys, b.Keys),
		value("sandbox.ssh_agent", a.SSHAgent, b.SSHAgent),
		list("network.allow", p.Network.Allow, next.Network.Allow),
		value("network.open", p.Network.Open, next.Network.Open),
		value("network.ask", p.Network.Ask, next.Network.Ask),
		limit("limits.wall", p.Limits.Wall, next.Limits.Wall),
		limit("limits.stall", p.Limits.Stall, next.Limits.Stall),
		limit("limits.hub_outage", p.Limits.HubOutage, next.Limits.HubOutage),
		limit("limits.memory", p.Limits.Memory, next.Limits.Memory),
		limit("limits.processes", p.Limits.Processes, next.Limits.Processes),
		value("budget.help", cmp.Or(p.Budget.Help, "on"), cmp.Or(next.Budget.Help, "on")),
		list("budget.contacts", p.Budget.Contacts, next.Budget.Contacts),
		limit("budget.messages_per_hour", p.Budget.MessagesPerHour, next.Budget.MessagesPerHour),
		limit("budget.session_minutes", p.Budget.SessionMinutes, next.Budget.SessionMinutes),
		limit("budget.tokens", p.Budget.Tokens, next.Budget.Tokens),
		limit("budget.usd", p.Budget.USD, next.Budget.USD),
		p.Memory.diff(next.Memory),
		list("manage.tools", p.Manage.Tools, next.Manage.Tools),
		value("export.private", p.Export.Private, next.Export.Private),
		value("land.require_acceptance", p.Land.RequireAcceptance, next.Land.RequireAcceptance),
		value("land.within_write_scope", p.Land.WithinWriteScope, next.Land.WithinWriteScope),
		diffCredentials(p.Credentials, next.Credentials),
	)
}

func value[T comparable](key string, from, to T) []Change {
	if from == to {
		return nil
	}
	return []Change{{key, fmt.Sprint(from), fmt.Sprint(to)}}
}

func limit[T comparable](key string, from, to T) []Change {
	text := func(v T) string {
		if v == *new(T) {
			return "no limit"
		}
		return fmt.Sprint(v)
	}
	return value(key, text(from), text(to))
}

func list[T comparable](key string, from, to []T) (changes []Change) {
	for _, gone := range filter(from, to, false) {
		changes = append(changes, Change{Key: key, From: fmt.Sprint(gone)})
	}
	for _, come := range filter(to, from, false) {
		changes = append(changes, Change{Key: key, To: fmt.Sprint(come)})
	}
	return changes
}

func common[T comparable](a, b []T) []T { return filter(b, a, true) }

// filter returns the entries of list that are in other, or those that are not.
func filter[T comparable](list, other []T, in bool) []T {
	set := map[T]bool{}
	for _, entry := range other {
		set[entry] = true
	}
	return slices.DeleteFunc(union(list), func(entry T) bool { return set[entry] != in })
}
