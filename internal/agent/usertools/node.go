package usertools

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/model/spec"
)

func (u User) npmrc() string {
	return cmp.Or(u.path(u.Env["NPM_CONFIG_USERCONFIG"], u.Env["npm_config_userconfig"]), u.home(".npmrc"))
}

// setByNpm are variables that npm gives the scripts that it runs. They are not the operator's settings.
var setByNpm = []string{"user_agent", "local_prefix", "global_prefix", "node_gyp", "init_module", "npm_version"}

func readNpm(r *reader) {
	file := r.carryNpmrc(r.npmrc(), ".npmrc")
	r.variables(func(name string) bool {
		key, ok := strings.CutPrefix(strings.ToLower(name), "npm_config_")
		return ok && !slices.Contains(setByNpm, key) && !unsafeKey(key)
	})
	cache := r.path(r.Env["NPM_CONFIG_CACHE"], r.Env["npm_config_cache"], r.expand(valueOf(file, "cache")), "~/.npm")
	r.addCache(spec.Cache{InHome: ".npm/_cacache"}, cache, "_cacache") // the logs beside it have command lines
}

func readPnpm(r *reader) { r.carryNpmrc(r.config("pnpm/rc"), ".config/pnpm/rc") }

// carryNpmrc filters a file in npm's format, and returns its entries.
func (r *reader) carryNpmrc(path, inHome string) []entry {
	text, _ := r.open(path)
	file := entries(text, "=", false)
	for i, e := range file {
		if comment := strings.IndexAny(e.value, "#;"); comment >= 0 && !strings.ContainsAny(e.value[:1], `"'`) {
			e.value = strings.TrimSpace(e.value[:comment])
		}
		file[i] = entry{r.expand(unquote(e.key)), unquote(e.value)}
	}
	var plain []entry
	var logins strings.Builder
	for _, e := range file {
		key, secret, isSecret := r.npmSecret(e, file)
		if !isSecret {
			plain = append(plain, entry{e.key, r.expand(e.value)})
		} else if standIn, ok := r.lend(e.key, secret); ok {
			fmt.Fprintf(&logins, "%s=%s\n", key, standIn)
		}
	}
	r.carry(inHome, r.lines(plain)+logins.String())
	return file
}

// npmSecret reads an entry such as //HOST/PATH/:_authToken, and returns the key under which the agent gets it.
func (r *reader) npmSecret(e entry, file []entry) (key string, s Secret, ok bool) {
	at := strings.LastIndexByte(e.key, ':')
	if !strings.HasPrefix(e.key, "//") || at < 0 || unsafeKey(e.key) {
		return "", s, false
	}
	registry := e.key[:at]
	s = r.expanded(Secret{URL: site(registry), Value: e.value, Scheme: "Basic"})
	switch e.key[at+1:] {
	case "_authToken":
		s.Scheme = "Bearer"
	case "_auth":
	case "_password": // npm would decode a placeholder here, and sends that of _auth as it is
		password, _ := base64.StdEncoding.DecodeString(s.Value)
		login := r.expand(valueOf(file, registry+":username")) + ":" + string(password)
		s.Env, s.Value = "", base64.StdEncoding.EncodeToString([]byte(login))
		return registry + ":_auth", s, true
	default:
		return "", s, false
	}
	return e.key, s, true
}

func readYarn(r *reader) {
	text, _ := r.open(r.home(".yarnrc"))
	var classic strings.Builder
	for _, e := range entries(text, " \t", false) {
		key := unquote(e.key)
		if value, ok := r.keyed(key, unquote(e.value)); ok {
			if value != e.value {
				value = strconv.Quote(value)
			}
			fmt.Fprintf(&classic, "%q %s\n", key, value)
		}
	}
	r.carry(".yarnrc", classic.String())

	modern := r.openTable(r.home(".yarnrc.yml"), yaml.Unmarshal)
	registry := textAt(modern, "npmRegistryServer")
	r.lendYarnToken(modern, site(registry))
	for _, name := range slices.Sorted(maps.Keys(tableAt(modern, "npmScopes"))) {
		scope := tableAt(tableAt(modern, "npmScopes"), name)
		r.lendYarnToken(scope, site(cmp.Or(textAt(scope, "npmRegistryServer"), registry)))
	}
	for _, address := range slices.Sorted(maps.Keys(tableAt(modern, "npmRegistries"))) {
		r.lendYarnToken(tableAt(tableAt(modern, "npmRegistries"), address), site(address))
	}
	r.filterTable("", modern)
	if text, err := json.MarshalIndent(modern, "", "  "); err == nil && len(modern) > 0 { // JSON is YAML too
		r.carry(".yarnrc.yml", string(text)+"\n")
	}

	r.variables(prefixed("YARN_"))
	r.addCache(spec.Cache{InHome: ".cache/yarn"}, cmp.Or(r.path(r.Env["YARN_CACHE_FOLDER"]), r.cache("yarn")))
	r.addCache(spec.Cache{InHome: ".yarn/berry/cache"}, r.home(".yarn/berry/cache"))
}

func (r *reader) lendYarnToken(t table, registry *url.URL) {
	const key = "npmAuthToken"
	token := textAt(t, key)
	if token == "" {
		return
	}
	delete(t, key)
	if standIn, ok := r.lend(key, r.expanded(Secret{URL: registry, Value: token, Scheme: "Bearer"})); ok {
		t[key] = lent(standIn)
	}
}
