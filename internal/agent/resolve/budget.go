package resolve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/internal/sandbox/gateway"
)

// checkCountable refuses a budget of tokens for a program that would not call
// its model through the gateway. The keeper closes the direct routes in any
// case; this says so before the start, and not by a refused connection.
func checkCountable(p profile.Profile, env map[string]string) error {
	refuse := func(cause, fix string) error {
		err := fmt.Errorf("cannot hold %s to a budget of tokens: %s", p.Name, cause)
		return hint.With(err, "%s, or take tokens out of [budget]", fix)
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

// dropOutrankedKey takes the API key from a program that would use its
// subscription token instead, as pi does. With the key it would be given the
// gateway's address, and send the token there, which the gateway does not relay.
func dropOutrankedKey(p profile.Profile, env map[string]string) {
	const token, key = "ANTHROPIC_OAUTH_TOKEN", "ANTHROPIC_API_KEY"
	if slices.Contains(p.Env, token) && env[token] != "" {
		delete(env, key)
	}
}
