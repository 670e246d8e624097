package usertools

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// A reader collects what one tool's settings say.
type reader struct {
	User
	Found
	tool string
	// source is the file or variable that is being read.
	source string
}

// These match a key in lower case, with no "-" or "_". secretKey has the names that are particular to these tools.
var (
	secretKey = lazy.Regexp(`token|pass(word|wd|phrase)?$|password|pwd$|secret|credential|cookie|` +
		`(^|[.:]|config|go)auth$|authident|authorization|key(file|filepath)?$|otp$|clientcert|header`)
	// belay sets the agent's proxy, and the agent has folders of its own.
	replacedKey = lazy.Regexp(`(^|[.:]|config|pip|https?|no)proxy(host|port|user)?$|` +
		`(cache|store|tmp|logs|global|target|tool|bin|install)(dir|folder)$|` +
		`(^|config)(cache|prefix|tmp|userconfig|globalconfig)$|configfile$|localrepository$|` +
		`^go(path|bin|cache|modcache|cacheprog|env|root)$`)
	// The user names these keys, so a name says little about its value.
	freeKey      = lazy.Regexp(`^(env|properties)\.`)
	gradleKey    = lazy.Regexp(`^(org\.gradle|kotlin|android)\.`)
	authorityKey = lazy.Regexp(`(cafile|cafilepath|cainfo|(^|pip)cert)$`)
	registryKey  = lazy.Regexp(`(registry|registryserver|index|indexurl|index\.url|findlinks|goproxy|` +
		`(mirror|repository)\.url)$`)
)

// setting returns the value that the agent gets for a key, or false if it gets none.
func (r *reader) setting(key, value string) (string, bool) {
	plain := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(key))
	switch {
	case value == "true" || value == "false" || value == "":
		return value, true
	case replacedKey().MatchString(plain):
		return "", false
	case secretKey().MatchString(plain), redact.SecretName(key):
		return "", r.leave(key, "it may be a secret", "")
	case authorityKey().MatchString(plain):
		r.authority(key, value)
		return "", false
	}
	isFree := freeKey().MatchString(plain) || r.tool == "gradle" && !gradleKey().MatchString(plain)
	if isFree && r.path(value) == "" && anyURL().FindString(value) != value && !scrub.Setting(key, value) {
		return "", r.leave(key, "belay cannot tell whether it is a secret", "")
	}
	if path := r.path(value); path != "" && !r.View.Exposes(fspath.Real(path)) && !redact.LooksSecret(path) {
		return "", r.leave(key, "the agent cannot see the path that it names", "add that path to read under [sandbox]")
	}
	if redact.LooksSecret(anyURL().ReplaceAllString(value, " ")) && plain != "gosumdb" { // that one may hold a public key
		return "", r.leave(key, "it looks like a secret", "")
	}
	return r.urls(key, value, registryKey().MatchString(plain))
}

// leave notes that the agent does not get a key of the current source, or with no key any of it. It returns false.
func (r *reader) leave(key, reason, fix string) bool {
	subject := r.source
	if key != "" && "$"+key != subject {
		subject = r.nameOf(key) + " in " + subject
	}
	r.LeftOut = append(r.LeftOut, spec.LeftOut{Kind: spec.LeftOutConfig, Subject: subject, Reason: reason, Fix: fix})
	return false
}

// nameOf returns a key in a form that is safe to show. A line that is not a setting may be a pasted secret.
func (r *reader) nameOf(key string) string {
	if unsafeKey(key) {
		return "a setting"
	}
	return scrub.Line(key, 100)
}

// unsafeKey reports whether a key holds a secret itself. Some tools have URLs as keys.
func unsafeKey(key string) bool {
	if _, rest, isURL := strings.Cut(key, "//"); isURL {
		host, path, _ := strings.Cut(rest, "/")
		return strings.Contains(host, "@") || LooksRandom(path)
	}
	return LooksRandom(key) || policies.SecretIn(key) != ""
}

// authority notes a file of certificates under the variable that does the same for the tool. As a variable it can
// be joined with the authority that the agent's credentials need.
func (r *reader) authority(key, value string) {
	variable := map[string]string{"pip": "PIP_CERT", "cargo": "CARGO_HTTP_CAINFO"}[r.tool]
	if strings.HasSuffix(key, "FilePath") {
		variable = "YARN_HTTPS_CA_FILE_PATH"
	} else if strings.HasSuffix(key, "cafile") {
		variable = "npm_config_cafile"
	}
	if path := r.path(value); path != "" && variable != "" {
		r.Authorities[variable] = path
	} else {
		r.leave(key, "belay cannot tell which certificates it names", "")
	}
}

// open returns the text of a file, as its tool would see it. It returns false if there is nothing to read.
func (r *reader) open(path string) (string, bool) {
	r.source = r.Short(path)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || path == os.DevNull {
		return "", false
	}
	data, source, err := r.Ledger.Read(path, spec.OpaqueSource)
	r.Planted = r.Planted || source.Agents != nil || errors.Is(err, trust.ErrPlanted)
	switch {
	case err != nil:
		return "", r.leave("", fmt.Sprintf("it cannot be read: %v", err), "")
	case source.Agents != nil:
		return "", r.leave("", "an agent could have written it", "check it, and save it again while that agent is stopped")
	case len(data) > conf.MaxSize:
		return "", r.leave("", "it is larger than 1 MB", "")
	case bytes.IndexByte(data, 0) >= 0:
		return "", r.leave("", "it is not UTF-8 text", "save it as UTF-8")
	}
	r.Sources = append(r.Sources, r.source)
	text := strings.TrimPrefix(strings.ToValidUTF8(string(data), "\ufffd"), "\ufeff")
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), true
}

// carry gives the agent a filtered file at a path in its home, unless its policy shares the original.
func (r *reader) carry(inHome, text string) {
	if text != "" && !r.View.Exposes(fspath.Real(r.home(inHome))) {
		r.Settings.Files[inHome] = text
	}
}

// variables gives the agent the variables that match, filtered.
func (r *reader) variables(match func(name string) bool) {
	for _, name := range slices.Sorted(maps.Keys(r.Env)) {
		if !match(name) || !utf8.ValidString(name+r.Env[name]) || slices.Contains(spec.AuthorityVariables, name) {
			continue
		}
		r.source = "$" + name
		if value, ok := r.setting(name, r.Env[name]); ok {
			r.Settings.Env[name] = value
			r.Sources = append(r.Sources, r.source)
		}
	}
}

func prefixed(prefixes ...string) func(string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}
}

// addCache notes a cache, if it exists.
func (r *reader) addCache(cache spec.Cache, parts ...string) {
	cache.Name, cache.Path = r.tool, filepath.Join(parts...)
	if info, err := os.Stat(cache.Path); err == nil && info.IsDir() {
		r.Caches = append(r.Caches, cache)
	}
}
