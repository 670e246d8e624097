package usertools

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// A User is the operator whose tools are read.
type User struct {
	Home   string
	Env    map[string]string
	Ledger trust.Ledger
	// Credentials are those that the agent has. A secret with none is left out.
	Credentials map[string]policies.Credential
	// View is what the agent sees. A setting that names any other path is left out.
	View spec.View
}

// Current returns the user of this process.
func Current(ledger trust.Ledger) User {
	u := User{Env: map[string]string{}, Ledger: ledger}
	u.Home, _ = os.UserHomeDir()
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		u.Env[name] = value
	}
	return u
}

// Found is what a tool's files and variables say.
type Found struct {
	Settings spec.ToolConfig
	// Sources are the files and variables that were read.
	Sources []string
	// Variables are those that the files refer to.
	Variables []string
	// Planted means that an agent could have written one of the files, which was then not read.
	Planted bool
	// Registries are URLs with no secret in them.
	Registries []string
	// ReplacesDefault means that one of them takes the place of the tool's own.
	ReplacesDefault bool
	Secrets         []Secret
	// Authorities are the files of certificates that the settings name, by the variable that does the same.
	Authorities map[string]string
	// Caches exist, but may be links.
	Caches  []spec.Cache
	LeftOut []spec.LeftOut
}

// A tool has a name in a policy, and a function that reads its settings.
type tool struct {
	name string
	read func(*reader)
}

var tools = []tool{
	{"go", readGo}, {"npm", readNpm}, {"pnpm", readPnpm}, {"yarn", readYarn}, {"pip", readPip}, {"uv", readUV},
	{"cargo", readCargo}, {"maven", readMaven}, {"gradle", readGradle}, {Netrc, readNetrc},
}

// Names lists the tools that Read knows.
func Names() (names []string) {
	for _, t := range tools {
		names = append(names, t.name)
	}
	return names
}

// Read reads one tool's settings. What cannot be read is in LeftOut.
func (u User) Read(name string) Found {
	r := reader{User: u, tool: name}
	r.Settings = spec.ToolConfig{Files: map[string]string{}, Env: map[string]string{}}
	r.Authorities = map[string]string{}
	if i := slices.IndexFunc(tools, func(t tool) bool { return t.name == name }); i >= 0 && u.Home != "" {
		tools[i].read(&r)
	}
	return r.Found
}

// SecretFiles are the files in which the tools keep secrets. No cache may hold one.
func (u User) SecretFiles() []string {
	return []string{
		u.npmrc(), u.netrc(), u.home(".yarnrc.yml"), u.home(".pypirc"), u.home(".m2/settings.xml"), u.home(".npm/_logs"),
		u.config("pip/pip.conf"), u.home(".pip/pip.conf"), u.config("uv/uv.toml"), u.config("pnpm/rc"),
		filepath.Join(u.CargoHome(), "credentials.toml"), filepath.Join(u.CargoHome(), "credentials"),
		filepath.Join(u.gradleHome(), "gradle.properties"),
	}
}

// Short writes a path in the home with "~".
func (u User) Short(path string) string { return spec.FromHome(path, u.Home) }

func (u User) home(name string) string { return filepath.Join(u.Home, name) }

func (u User) config(name string) string {
	return filepath.Join(cmp.Or(u.path(u.Env["XDG_CONFIG_HOME"]), u.home(".config")), name)
}

func (u User) cache(name string) string {
	return filepath.Join(cmp.Or(u.path(u.Env["XDG_CACHE_HOME"]), u.home(".cache")), name)
}

// path returns the first of the values that is an absolute path or starts with "~/", made absolute.
func (u User) path(values ...string) string {
	for _, value := range values {
		if rest, ok := strings.CutPrefix(value, "~/"); ok {
			return u.home(rest)
		}
		if filepath.IsAbs(value) {
			return filepath.Clean(value)
		}
	}
	return ""
}
