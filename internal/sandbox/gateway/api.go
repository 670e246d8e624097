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
	name string
	keys []string
	// urlVariables can each name another base URL. The first that is set wins, and the agent gets them all.
	urlVariables []string
	// url may hold regionMark.
	url    string
	routes []route
	// direct means that the placeholder also works at the provider's own host, because few programs read a
	// variable for its base URL.
	direct bool
	// directPaths, if set, are the only paths at which it does.
	directPaths []string
	// unless names variables that show the key to be meant for another server, so that url does not get it.
	unless []string
}

const regionMark = "{region}"

// settings returns the variables, beside its base URLs, that decide where an api is.
func (a api) settings() []string {
	if strings.Contains(a.url, regionMark) {
		return regionVariables
	}
	return nil
}

// baseIn returns the base URL for env, and the variable that sets it or would set it.
func (a api) baseIn(env map[string]string) (base, variable string, err error) {
	for _, name := range a.urlVariables {
		if base := strings.TrimSpace(env[name]); base != "" {
			return base, name, nil
		}
	}
	var region string
	if a.settings() != nil {
		region, err = regionIn(env)
	}
	return strings.ReplaceAll(a.url, regionMark, region), a.urlVariables[0], err
}

var apis = []api{
	{
		name: "anthropic", keys: []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"},
		urlVariables: []string{"ANTHROPIC_BASE_URL"}, url: "https://api.anthropic.com",
		routes: anthropicRoutes,
	},
	{
		name: "openai", keys: []string{"OPENAI_API_KEY", "CODEX_API_KEY"},
		urlVariables: []string{"OPENAI_BASE_URL"}, url: "https://api.openai.com/v1",
		routes: openAIRoutes,
	},
	{
		name: "gemini", keys: []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"},
		urlVariables: []string{"GOOGLE_GEMINI_BASE_URL"}, url: "https://generativelanguage.googleapis.com",
		routes: geminiRoutes,
	},
	{
		name: "openrouter", keys: []string{"OPENROUTER_API_KEY"},
		urlVariables: []string{"OPENROUTER_BASE_URL"}, url: "https://openrouter.ai/api/v1",
		routes: openRouterRoutes, direct: true, directPaths: openRouterPaths,
	},
	{
		name: "bedrock", keys: []string{bedrockKey},
		urlVariables: bedrockURLVariables,
		url:          "https://bedrock-runtime." + regionMark + ".amazonaws.com",
		routes:       bedrockRoutes, direct: true,
	},
	{
		name: "mantle", keys: []string{bedrockKey}, unless: bedrockURLVariables,
		urlVariables: []string{"AWS_ENDPOINT_URL_BEDROCK_MANTLE"},
		url:          "https://bedrock-mantle." + regionMark + ".api.aws",
		routes:       mantleRoutes, direct: true,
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
	// urlVariable is the one that sets base, or would.
	urlVariable string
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
		isSet := func(name string) bool { return strings.TrimSpace(env[name]) != "" }
		if len(u.real) == 0 || slices.ContainsFunc(a.unless, isSet) && !slices.ContainsFunc(a.urlVariables, isSet) {
			continue
		}
		text, variable, err := a.baseIn(env)
		if err != nil {
			return nil, err
		}
		u.urlVariable = variable
		// The errors do not quote the URL, which may hold a secret.
		base, err := url.Parse(text)
		if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" {
			return nil, hint.With(fmt.Errorf("%s is not an http or https URL", variable),
				"write it like %s, or unset it", a.url)
		}
		if base.User != nil {
			return nil, hint.With(fmt.Errorf("%s holds a user name or a password", variable),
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
	// Variable holds the key, and URLVariables can name another base URL for it.
	Variable     string
	URLVariables []string
	// Settings are other variables that decide where it goes, and that the agent may see.
	Settings []string
	// Direct means that programs are likely to send the key to Origin themselves, whatever URLVariables say.
	Direct bool
	// Paths, if set, are all that such a program may call there.
	Paths []string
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
				origin := u.base.Scheme + "://" + u.base.Host
				all = append(all, Destination{name, u.urlVariables, u.settings(), u.direct, u.directPaths, origin})
			}
		}
	}
	return all, err
}
