package resolve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/policies"
)

// checkCountable refuses a budget of tokens or dollars for a program that would not call
// its model through the gateway. The keeper closes the direct routes in any
// case; this says so before the start, and not by a refused connection.
func checkCountable(policy policies.Policy, p profile.Profile, env map[string]string) error {
	unit := spec.ModelBudget(policy.Budget)
	if unit == "" {
		return nil
	}
	refuse := func(cause, fix string) error {
		err := fmt.Errorf("cannot hold %s to a budget of %s: %s", p.Name, unit, cause)
		return hint.With(err, "%s, or run it with no budget of %s", fix, unit)
	}
	if policy.Sandbox.Keys == policies.KeysInside {
		return refuse("it holds its own keys, so its calls cannot be counted", `set keys = "outside" under [sandbox]`)
	}
	if names := gateway.UncountedVariables(env); len(names) > 0 {
		return refuse("calls made with "+strings.Join(names, " or ")+" cannot be counted",
			"unset "+strings.Join(names, " and ")+" and use an API key of Anthropic, OpenAI, Gemini, OpenRouter or Bedrock")
	}
	isSet := func(name string) bool { return strings.TrimSpace(env[name]) != "" }
	keys := gateway.KeyVariables()
	isNoKey := func(name string) bool { return !slices.Contains(keys, name) }
	ownKeys := slices.DeleteFunc(slices.Clone(p.Env), isNoKey)
	if len(ownKeys) > 0 {
		keys = ownKeys
	}
	if slices.ContainsFunc(keys, isSet) {
		return nil
	}
	if p.Generic && !slices.ContainsFunc(gateway.AllURLVariables(), isSet) {
		return nil // nothing says that it calls a model
	}
	return refuse("it has no API key, and only calls with one are counted", "give it a key such as "+keys[0])
}

func (s Spec) caps() spec.Caps { return spec.Caps{USD: s.MaxCost, Tokens: s.MaxTokens} }

// The entries of Spec.Typed for the caps.
const (
	TypedMaxCost   = "max_cost"
	TypedMaxTokens = "max_tokens"
)

// capDecides reports whether a change to a budget follows from a cap, and then whether the operator typed that cap.
func (r Captured) capDecides(key string, last spec.Caps) (decides, typed bool) {
	now, budget := r.Sources.Caps, r.Policy.Budget
	switch key {
	case "budget.usd":
		typed = slices.Contains(r.claims.typed, TypedMaxCost)
		return typed && now.USD == budget.USD || !typed && now.USD != last.USD, typed
	case "budget.tokens":
		typed = slices.Contains(r.claims.typed, TypedMaxTokens)
		return typed && now.Tokens == budget.Tokens || !typed && now.Tokens != last.Tokens, typed
	}
	return false, false
}

// dropOutrankedKey takes the API key from a program that would use its
// subscription token instead, as pi does. With the key it would be given the
// gateway's address, and send the token there, which the gateway does not relay.
func dropOutrankedKey(p profile.Profile, env map[string]string) {
	const token, key = "ANTHROPIC_OAUTH_TOKEN", "ANTHROPIC_API_KEY"
	if slices.Contains(p.Env, token) && env[token] != "" {
		delete(env, key)
	}
}
