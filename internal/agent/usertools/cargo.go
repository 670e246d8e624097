package usertools

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// CargoHome is the folder of cargo's settings and caches.
func (u User) CargoHome() string { return cmp.Or(u.path(u.Env["CARGO_HOME"]), u.home(".cargo")) }

// cargoFile returns the file that cargo reads: the one with no extension, if that exists.
func (u User) cargoFile(name string) string {
	if old := filepath.Join(u.CargoHome(), name); fspath.MayExist(old) {
		return old
	}
	return filepath.Join(u.CargoHome(), name+".toml")
}

func readCargo(r *reader) {
	stored := r.openTable(r.cargoFile("credentials"), toml.Unmarshal)
	storedIn := r.source
	if textAt(tableAt(stored, "registry"), "token") != "" {
		r.leave("registry.token", "it is a secret that only publishing needs", "")
		r.LeftOut[len(r.LeftOut)-1].Quiet = true
	}
	config := r.openTable(r.cargoFile("config"), toml.Unmarshal)
	configIn := r.source
	r.ReplacesDefault = textAt(tableAt(tableAt(config, "source"), "crates-io"), "replace-with") != ""

	tokens := table{}
	for _, name := range r.cargoRegistries(config) {
		registry := tableAt(tableAt(config, "registries"), name)
		prefix := "CARGO_REGISTRIES_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		s := Secret{URL: site(cmp.Or(r.Env[prefix+"_INDEX"], textAt(registry, "index")))}
		switch inFile := textAt(tableAt(tableAt(stored, "registries"), name), "token"); {
		case r.Env[prefix+"_TOKEN"] != "":
			s.Env, s.Value, r.source = prefix+"_TOKEN", r.Env[prefix+"_TOKEN"], "$"+prefix+"_TOKEN"
		case inFile != "":
			s.Value, r.source = inFile, storedIn
		case textAt(registry, "token") != "":
			s.Value, r.source = textAt(registry, "token"), configIn
		default:
			continue
		}
		delete(registry, "token")
		if standIn, ok := r.lend("registries."+name+".token", s); ok {
			tokens[name] = table{"token": lent(standIn)}
		}
	}

	// The operator's providers, such as a keyring, are not in the sandbox.
	const providers = "global-credential-providers"
	delete(tableAt(config, "registry"), providers)
	for name := range tableAt(config, "registries") {
		delete(tableAt(tableAt(config, "registries"), name), "credential-provider")
	}
	r.source = configIn
	r.carryTOML(".cargo/config.toml", config)
	r.variables(func(name string) bool {
		wanted := prefixed("CARGO_REGISTR", "CARGO_NET_", "CARGO_HTTP_", "CARGO_PROFILE_", "CARGO_INCREMENTAL", "RUSTFLAGS")
		return wanted(name) && !strings.HasSuffix(name, "_TOKEN") && !strings.Contains(name, "_CREDENTIAL_PROVIDER")
	})
	if text, err := toml.Marshal(table{"registries": tokens}); err == nil && len(tokens) > 0 {
		r.carry(".cargo/credentials.toml", string(text))
		r.Settings.Env["CARGO_REGISTRY_GLOBAL_CREDENTIAL_PROVIDERS"] = "cargo:token"
	}
	r.addCache(spec.Cache{InHome: ".cargo/registry"}, r.CargoHome(), "registry")
}

// cargoRegistries names the registries in the config and in variables.
func (r *reader) cargoRegistries(config table) []string {
	names := slices.Collect(maps.Keys(tableAt(config, "registries")))
	for variable := range r.Env {
		name, isRegistry := strings.CutPrefix(variable, "CARGO_REGISTRIES_")
		if name, isIndex := strings.CutSuffix(name, "_INDEX"); isRegistry && isIndex {
			names = append(names, strings.ToLower(strings.ReplaceAll(name, "_", "-")))
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), unsafeKey)
}
