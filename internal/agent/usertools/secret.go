package usertools

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/spec"
)

// A Secret is a token or password that a tool sends to one registry.
type Secret struct {
	// Name is the name of its credential in a policy. It stays the same when the value changes.
	Name string
	// Source is the file or variable that has it.
	Source string
	// URL is where it is sent. A secret of Netrc has only a host.
	URL *url.URL
	// Env, if set, is the variable that the tool takes it from.
	Env   string
	Value string
	// Scheme and Login say how the tool sends it: as Scheme and Value, or with a Login by basic authentication.
	Scheme, Login string
}

var (
	anyURL   = lazy.Regexp(`[a-zA-Z][a-zA-Z0-9+.-]*://(?:[^\s/]*@)?[^\s,|"']*`)
	notWord  = lazy.Regexp(`[^a-z0-9]+`)
	longWord = lazy.Regexp(`[A-Za-z0-9]{16,}`)
	// variableUse matches ${NAME} and ${NAME?}, and Maven's ${env.NAME}.
	variableUse = lazy.Regexp(`\$\{(?:env\.)?([A-Za-z_]\w*)\??\}`)
)

// SetupFix is the fix for a secret that has no credential.
const SetupFix = "belay setup"

// SecretName returns the name for the credential of a tool at a URL. The name does not start with that of the
// tool, which would take the credential's variable for a setting.
func SecretName(tool string, u *url.URL) string {
	name := strings.Trim(notWord().ReplaceAllString(strings.ToLower("login-"+tool+"-"+u.Host), "-"), "-")
	if path := strings.Trim(u.Path, "/"); path != "" || len(name) > 56 {
		name = fmt.Sprintf("%.56s-%.2x", name, sha256.Sum256([]byte(u.Host+"/"+path)))
	}
	return name
}

// expand puts the operator's variables into a value, for a tool that would.
func (r *reader) expand(value string) string {
	return variableUse().ReplaceAllStringFunc(value, func(use string) string {
		name := variableUse().FindStringSubmatch(use)[1]
		if found, set := r.Env[name]; set {
			r.Variables = append(r.Variables, name)
			return found
		}
		return use
	})
}

// expanded returns the secret with its variables filled in, and with Env set if it is exactly one variable.
func (r *reader) expanded(s Secret) Secret {
	if use := variableUse().FindStringSubmatch(s.Value); use != nil && use[0] == s.Value {
		s.Env, s.Value = use[1], r.Env[use[1]]
		r.Variables = append(r.Variables, s.Env)
	} else {
		s.Value = r.expand(s.Value)
	}
	return s
}

// lend notes a secret, and returns what stands for it in the agent's settings. It returns false if the agent has no
// credential for it.
func (r *reader) lend(key string, s Secret) (string, bool) {
	if s.URL == nil || s.URL.Hostname() == "" {
		return "", r.leave(key, "it is a secret, and belay cannot tell which host it is for", "")
	}
	if s.Value == "" {
		return "", false
	}
	s.Source = r.source
	s.Name = SecretName(r.tool, s.URL)
	if s.Env != "" {
		s.Name = strings.ToLower(strings.ReplaceAll(s.Env, "_", "-"))
	}
	r.Secrets = append(r.Secrets, s)
	for _, name := range slices.Sorted(maps.Keys(r.Credentials)) {
		if c := r.Credentials[name]; name == s.Name || s.Env != "" && c.Env == s.Env {
			return spec.Reference(c.AgentVariable(name)), true
		}
	}
	r.LeftOut = append(r.LeftOut, spec.LeftOut{
		Kind: spec.LeftOutCredential, Subject: fmt.Sprintf("the secret for %s in %s", s.URL.Host, r.source),
		Reason: "the policy has no credential for it", Fix: SetupFix, Quiet: r.tool == Netrc,
	})
	return "", false
}

// urls returns a value with the secret of each URL in it replaced or removed.
func (r *reader) urls(key, value string, areRegistries bool) (string, bool) {
	safe := true
	value = anyURL().ReplaceAllStringFunc(value, func(text string) string {
		u, err := url.Parse(text)
		// An "@" after the host may be the end of a password with a "/" or a "#" in it.
		if err != nil || u.RawQuery != "" || u.Fragment != "" || LooksRandom(u.Path) || strayAt().MatchString(u.Path) {
			safe = false
			return ""
		}
		login := u.User
		u.User = nil
		if areRegistries {
			r.Registries = append(r.Registries, u.String())
		}
		if _, hasPassword := login.Password(); login == nil || strings.HasSuffix(u.Scheme, "ssh") && !hasPassword {
			return text
		}
		safe = safe && areRegistries && strings.Contains(u.Scheme, "http")
		if !safe {
			return ""
		}
		return strings.Replace(u.String(), "://", "://"+r.lendLogin(key, login, u), 1)
	})
	if !safe {
		return "", r.leave(key, "its URL may hold a secret that belay cannot take out", "")
	}
	return value, true
}

var strayAt = lazy.Regexp(`[^/]@`)

// lendLogin returns the "USER:PASSWORD@" of the agent's URL, or "".
func (r *reader) lendLogin(key string, login *url.Userinfo, u *url.URL) string {
	name := login.Username()
	password, _ := login.Password()
	if password == "" || password == "x-oauth-basic" { // the name is the token
		if standIn, ok := r.lend(key, Secret{URL: u, Value: name}); ok {
			return standIn + ":" + password + "@"
		}
		return ""
	}
	if standIn, ok := r.lend(key, Secret{URL: u, Value: password, Login: name}); ok {
		return url.User(name).String() + ":" + standIn + "@"
	}
	return ""
}

// LooksRandom reports whether text has a long word that mixes digits into letters, as a token does.
func LooksRandom(text string) bool {
	return slices.ContainsFunc(longWord().FindAllString(text, -1), func(word string) bool {
		kind := func(c byte) byte { return c >> 5 } // a digit, a capital or a small letter
		changes := 0
		for i := range len(word) - 1 {
			if kind(word[i]) != kind(word[i+1]) {
				changes++
			}
		}
		return changes*3 >= len(word)
	})
}

// site returns the URL of a registry without its secret, or nil. One with no scheme is taken to use TLS.
func site(text string) *url.URL {
	u, err := url.Parse(strings.TrimPrefix(text, "sparse+"))
	if err != nil || LooksRandom(u.Path) || strayAt().MatchString(u.Path) {
		return nil
	}
	return &url.URL{Scheme: cmp.Or(u.Scheme, "https"), Host: u.Host, Path: u.Path}
}
