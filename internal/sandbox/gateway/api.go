package gateway

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
)

// An api is one provider's interface, and the variables that programs read for it.
type api struct {
	name        string
	keys        []string
	urlVariable string
	url         string
	routes      []route
}

var apis = []api{
	{
		name: "anthropic", keys: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
		urlVariable: "ANTHROPIC_BASE_URL", url: "https://api.anthropic.com",
		routes: anthropicRoutes,
	},
	{
		name: "openai", keys: []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
		urlVariable: "OPENAI_BASE_URL", url: "https://api.openai.com/v1",
		routes: openAIRoutes,
	},
	{
		name: "gemini", keys: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"},
		urlVariable: "GOOGLE_GEMINI_BASE_URL", url: "https://generativelanguage.googleapis.com",
		routes: geminiRoutes,
	},
}

var (
	leadingVersion  = lazy.Regexp(`^/v1(alpha|beta)?\b`)
	trailingVersion = lazy.Regexp(`/v1(alpha|beta)?$`)
)

// An upstream is an api for which the agent has a key.
type upstream struct {
	api
	base *url.URL
	// real holds the keys by their variables.
	real map[string]string
}

// mount returns the upstream's path on the agent's proxy port. It ends in a version if the base URL does,
// because programs look at that to decide whether to add one.
func (u upstream) mount() string {
	return Prefix + u.name + trailingVersion().FindString(u.base.Path)
}

func upstreams(env map[string]string) ([]upstream, error) {
	var found []upstream
	for _, a := range apis {
		u := upstream{api: a, real: map[string]string{}}
		for _, name := range a.keys {
			key := strings.TrimSpace(env[name])
			if strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
				return nil, hint.With(fmt.Errorf("%s holds a character that no key has", name), "copy the key again, on one line")
			}
			if key != "" {
				u.real[name] = key
			}
		}
		if len(u.real) == 0 {
			continue
		}
		// The errors do not quote the URL, which may hold a secret.
		base, err := url.Parse(cmp.Or(strings.TrimSpace(env[a.urlVariable]), a.url))
		if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
			return nil, hint.With(fmt.Errorf("%s is not an http or https URL", a.urlVariable),
				"write it like %s, or unset it", a.url)
		}
		if base.User != nil {
			return nil, hint.With(fmt.Errorf("%s holds a user name or a password", a.urlVariable),
				"give the secret in %s instead", a.keys[0])
		}
		base.Path = strings.TrimRight(base.Path, "/")
		base.RawPath = strings.TrimRight(base.RawPath, "/")
		u.base = base
		found = append(found, u)
	}
	return found, nil
}

func hostPort(base *url.URL) string {
	port := cmp.Or(base.Port(), map[string]string{"http": "80", "https": "443"}[base.Scheme])
	return net.JoinHostPort(base.Hostname(), port)
}

// Upstreams returns the host:port of each API that env has a key for. It is taken from the base URL in env, or
// else from the provider's own URL.
func Upstreams(env map[string]string) ([]string, error) {
	found, err := upstreams(env)
	var targets []string
	for _, u := range found {
		targets = append(targets, hostPort(u.base))
	}
	slices.Sort(targets)
	return slices.Compact(targets), err
}

// A Destination is where the gateway sends one key.
type Destination struct {
	// Variable holds the key, and URLVariable can name another base URL for it.
	Variable, URLVariable string
	// Origin is the scheme and host of the base URL. Its path is left out, since it may hold a secret.
	Origin string
}

// Destinations says where a gateway that is configured with env sends each key.
func Destinations(env map[string]string) ([]Destination, error) {
	found, err := upstreams(env)
	var all []Destination
	for _, u := range found {
		for _, name := range u.keys {
			if u.real[name] != "" {
				all = append(all, Destination{name, u.urlVariable, u.base.Scheme + "://" + u.base.Host})
			}
		}
	}
	return all, err
}
