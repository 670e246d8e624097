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

// Separate sorts the variables into those that the agent gets and those that the keeper holds, and updates the
// grants to match. Calling it twice changes nothing. Call it on settings from an older belay, which kept all
// variables in one list.
func Separate(r spec.Resolved, s spec.Secrets) (spec.Resolved, spec.Secrets, error) {
	env := s.All()
	var served []gateway.Destination
	if r.Built.Keys != policies.KeysInside {
		var err error
		served, err = gateway.Destinations(env)
		if err != nil {
			return r, s, err
		}
	}
	r.HarnessName = r.Harness.Name
	r.Env = slices.Sorted(maps.Keys(env))
	r.Keys = nil
	s.Agent = maps.Clone(env)
	s.Models = map[string]string{}
	for _, d := range served {
		r.Keys = append(r.Keys, keyOf(r, d.Variable, spec.HeldByKeeper, d.Origin))
		for _, name := range slices.Concat([]string{d.Variable}, d.URLVariables, d.Settings) {
			if value, set := env[name]; set {
				s.Models[name] = value
			}
			if !slices.Contains(d.Settings, name) {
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

// describeSetting returns a keeper's setting without any secret that a URL holds. A digest stands for a URL's
// path and query, because another path can be another account.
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
