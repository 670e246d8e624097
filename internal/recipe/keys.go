package recipe

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/gateway"
	"github.com/belay/belay/policies"
)

// A Key is a credential for a model, by the name of its variable.
type Key struct {
	Variable string `json:"variable"`
	// HeldBy is HeldByKeeper or HeldByAgent.
	HeldBy string `json:"held_by"`
	// SentTo is the one origin that the keeper sends it to. An agent that holds
	// a key can send it to any host that it may reach, and then this is empty.
	SentTo string `json:"sent_to,omitempty"`
	// Literal means that the launch gave its value, in place of the operator's.
	Literal bool `json:"literal,omitempty"`
}

// Who can hold a Key.
const (
	HeldByKeeper = "keeper"
	HeldByAgent  = "agent"
)

func (k Key) String() string {
	name := k.Variable
	if k.Literal {
		name += " (set by the launch)"
	}
	if k.HeldBy == HeldByAgent {
		return name + " given to the agent"
	}
	return name + " sent only to " + k.SentTo
}

// Separate sorts the variables into the agent's and the keeper's, and brings the grants up to them.
// It changes nothing in a recipe that it has returned. Call it on one from an older belay, which kept all in one list.
func (r Recipe) Separate(s Secrets) (Recipe, Secrets, error) {
	env := s.All()
	var served []gateway.Destination
	if r.Built.Keys != policies.KeysInside {
		var err error
		if served, err = gateway.Destinations(env); err != nil {
			return r, s, err
		}
	}
	r.HarnessName, r.Env, r.Keys = r.Harness.Name, slices.Sorted(maps.Keys(env)), nil
	s.Agent, s.Models = maps.Clone(env), map[string]string{}
	for _, d := range served {
		r.Keys = append(r.Keys, r.key(d.Variable, HeldByKeeper, d.Origin))
		for _, name := range []string{d.Variable, d.URLVariable} {
			if value, set := env[name]; set {
				s.Models[name] = value
				delete(s.Agent, name)
			}
		}
	}
	for _, name := range r.Env {
		if s.Agent[name] != "" && r.isKey(name) {
			r.Keys = append(r.Keys, r.key(name, HeldByAgent, ""))
		}
	}

	r.Keeper = map[string]string{}
	for name, value := range s.Keeper {
		r.Keeper[name] = describeSetting(name, value)
	}
	// A base URL counts even with no key beside it, since the operator may export one later.
	for _, name := range gateway.AllURLVariables() {
		if env[name] != "" {
			r.Keeper[name] = describeSetting(name, env[name])
		}
	}
	return r, s, nil
}

func (r Recipe) key(variable, heldBy, sentTo string) Key {
	literal := slices.Contains(r.Asked.Env, variable) && !slices.Contains(r.Asked.Passed, variable)
	return Key{Variable: variable, HeldBy: heldBy, SentTo: sentTo, Literal: literal}
}

// isKey reports whether a variable holds a model's key, or a token that the harness asks for.
func (r Recipe) isKey(name string) bool {
	forHarness := slices.Contains(r.Harness.Env, name) && strings.HasSuffix(name, "_TOKEN")
	return forHarness || strings.HasSuffix(name, "_API_KEY") || slices.Contains(gateway.KeyVariables(), name)
}

// describeSetting is a setting of the keeper's without any secret that a URL holds.
// A digest stands for a URL's path and query, because another path can be another account.
func describeSetting(name, value string) string {
	if name == certFile || name == certDir || strings.EqualFold(name, "NO_PROXY") {
		return value
	}
	value = strings.TrimSpace(value)
	if !strings.Contains(value, "://") {
		value = "http://" + value // as a proxy may be written
	}
	u, err := url.Parse(value)
	if err != nil {
		return "a value that is not a URL"
	}
	origin := u.Scheme + "://" + u.Host
	if strings.Trim(u.Path, "/") == "" && u.RawQuery == "" {
		return origin
	}
	return fmt.Sprintf("%s/... (%.6x)", origin, sha256.Sum256([]byte(u.RequestURI())))
}
