package policies

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/conf"
)

// MaxSize is the largest policy file, in bytes.
const MaxSize = conf.MaxSize

// Parse reads a policy file. A file that extends a preset adds to the preset's lists. Any other file replaces
// the default lists. An error starts with the file's name and, where there is one, the line.
func Parse(name string, data []byte) (Policy, error) { return Default().Extend(name, data) }

// Extend is Parse for a user whose default policy is base. A file that extends [UserDefault] adds to the lists of
// base, and replaces the other values that it sets.
func (base Policy) Extend(name string, data []byte) (Policy, error) { //nolint:staticcheck,revive // p is the result
	file, err := conf.New(name, "policy", data)
	if err != nil {
		return Policy{}, err
	}
	file.Synonyms = map[string]string{"preset": "extends"}
	wrong := func(key string, err error) (Policy, error) { return Policy{}, file.At(key).Wrong(err) }
	// These keys are checked first. The decoder would accept a number as a level, and gives no line for a number
	// where a duration or a size belongs.
	var head struct {
		Extends         *string
		Sandbox, Limits map[string]any
	}
	if err := file.Peek(&head); err != nil {
		return Policy{}, err
	}
	for _, q := range []struct {
		key     string
		value   any
		example string
	}{
		{"sandbox.level", head.Sandbox["level"], "full"},
		{"sandbox.max_level", head.Sandbox["max_level"], "full"},
		{"limits.wall", head.Limits["wall"], "2h"},
		{"limits.stall", head.Limits["stall"], "10m"},
		{"limits.hub_outage", head.Limits["hub_outage"], "5m"},
		{"limits.memory", head.Limits["memory"], "2GB"},
	} {
		noLimit := q.value == int64(0) && strings.HasPrefix(q.key, "limits.")
		if _, text := q.value.(string); q.value != nil && !text && !noLimit {
			return wrong(q.key, fmt.Errorf("write it in quotes, like %q", q.example))
		}
	}
	p := Default()
	var inherited []string
	overBase := head.Extends != nil && word(*head.Extends) == UserDefault
	if overBase {
		p = base.withoutLists()
	} else if head.Extends != nil {
		p, err = Preset(word(*head.Extends))
		if err != nil {
			return wrong("extends", err)
		}
		inherited = slices.Clone(p.Sandbox.Write)
	}
	if err := file.Decode(&p); err != nil {
		return Policy{}, err
	}
	p.normalizeCredentials()
	if overBase {
		p.inheritLists(base)
	}
	p.Extends = word(p.Extends)
	p.Sandbox.Keys = word(p.Sandbox.Keys)
	p.Budget.Help = word(p.Budget.Help)
	p.Sandbox.Write = union(inherited, p.Sandbox.Write)
	for i, name := range p.Sandbox.CLIConfig {
		p.Sandbox.CLIConfig[i] = strings.TrimSpace(name)
	}
	for i, tool := range p.Manage.Tools {
		p.Manage.Tools[i] = word(tool)
	}
	if key, err := p.validate(); err != nil {
		return wrong(key, err)
	}
	return p, nil
}

// word normalises a value from a fixed set, which may be typed in any case.
func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }
