package resolve

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/policies"
)

// Separate sorts the variables into the agent's and the keeper's, and brings the grants up to them.
// It changes nothing in a recipe that it has returned. Call it on one from an older belay, which kept all in one list.
func Separate(r spec.Resolved, s spec.Secrets) (spec.Resolved, spec.Secrets, error) {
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
		r.Keys = append(r.Keys, keyOf(r, d.Variable, spec.HeldByKeeper, d.Origin))
		for _, name := range []string{d.Variable, d.URLVariable} {
			if value, set := env[name]; set {
				s.Models[name] = value
				delete(s.Agent, name)
			}
		}
	}
	for _, name := range r.Env {
		if s.Agent[name] != "" && isKey(r, name) {
			r.Keys = append(r.Keys, keyOf(r, name, spec.HeldByAgent, ""))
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

func keyOf(r spec.Resolved, variable, heldBy, sentTo string) spec.Key {
	literal := slices.Contains(r.Asked.Env, variable) && !slices.Contains(r.Asked.Passed, variable)
	return spec.Key{Variable: variable, HeldBy: heldBy, SentTo: sentTo, Literal: literal}
}

// isKey reports whether a variable holds a model's key, or a token that the harness asks for.
func isKey(r spec.Resolved, name string) bool {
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
