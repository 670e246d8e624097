package setup

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/spec"
)

// A Proposal is what the user's tools need, and what they cannot be given. It holds no secret.
type Proposal struct {
	Grants  []Grant
	LeftOut []spec.LeftOut
	// Notes say what the survey could not find out, and what needs no grant.
	Notes []string
}

// A Grant is an entry of a list in the policy, or the value of another key.
type Grant struct {
	// Key is dotted, such as network.allow.
	Key   string `json:"key"`
	Value string `json:"value"`
	Why   string `json:"why,omitempty"`
	// whole means that Value is TOML, and all of the key's value.
	whole bool
}

// id identifies a grant among those that earlier runs have offered.
func (g Grant) id() string {
	if g.whole {
		return g.Key
	}
	return g.Key + " " + g.Value
}

// credential returns the table of the credential that a grant is part of, or "".
func (g Grant) credential() string {
	if !strings.HasPrefix(g.Key, "credentials.") {
		return ""
	}
	return g.Key[:strings.LastIndexByte(g.Key, '.')]
}

// grant adds grants. One that is there already only gains a reason.
func (p *Proposal) grant(grants ...Grant) {
	for _, g := range grants {
		i := slices.IndexFunc(p.Grants, func(other Grant) bool { return other.id() == g.id() })
		if i < 0 {
			p.Grants = append(p.Grants, g)
		} else if !strings.Contains(p.Grants[i].Why, g.Why) {
			p.Grants[i].Why += "; " + g.Why
		}
	}
}

func (p *Proposal) leave(things ...spec.LeftOut) {
	for _, thing := range things {
		if !slices.ContainsFunc(p.LeftOut, thing.Same) {
			p.LeftOut = append(p.LeftOut, thing)
		}
	}
}

func (p *Proposal) note(notes ...string) {
	for _, note := range notes {
		if !slices.Contains(p.Notes, note) {
			p.Notes = append(p.Notes, note)
		}
	}
}

func (p *Proposal) add(other Proposal) {
	p.grant(other.Grants...)
	p.leave(other.LeftOut...)
	p.note(other.Notes...)
}
