package e2e

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/testing/fakes/registry"
	"github.com/belay/belay/internal/testing/testenv"
)

// rustVariable names the folder that holds cargo and rustc, where any user can run them.
const rustVariable = "BELAY_TEST_RUST"

var packageTools = []string{"cargo", "go", "npm", "pip"}

// ordinaryWorld is a world whose user is not root, and has only the system's programs.
func ordinaryWorld(t testing.TB) *world {
	w := newWorld(t)
	if os.Geteuid() == 0 {
		w.user = &syscall.Credential{Uid: ordinaryUID, Gid: ordinaryUID}
		w.own(w.root)
	}
	w.env[0] = "PATH=" + binaries + ":" + filepath.Dir(testenv.Program(t, "go")) + ":/usr/local/bin:/usr/bin:/bin"
	return w
}

func (w *world) useRust() {
	rust := os.Getenv(rustVariable)
	if _, err := os.Stat(filepath.Join(rust, "cargo")); err != nil {
		testenv.Missing(w.TB, "cargo in $"+rustVariable)
	}
	w.env[0] += ":" + rust
}

// useRegistries gives the world's user the four package tools, logged in to registries on loopback.
func (w *world) useRegistries() *registry.Registries {
	w.useRust()
	for _, dir := range []string{"home/go/bin", "home/.cargo/bin"} { // these lie beside the caches
		w.env[0] += ":" + filepath.Dir(w.write(dir+"/installed", "#!/bin/sh\n"))
	}
	registries := registry.Start(w.TB)
	for name, text := range registries.HomeFiles() {
		w.write("home/"+name, text)
	}
	return registries
}

// stamps differ after any change to a tree.
func (w *world) stamps(tree string) map[string]string {
	all := map[string]string{}
	w.must(filepath.WalkDir(tree, func(path string, _ fs.DirEntry, err error) error {
		all[path] = nolink.Stamp(path)
		return err
	}))
	return all
}

// changedSince lists what differs in a tree from its earlier stamps.
func (w *world) changedSince(tree string, before map[string]string) []string {
	changed := w.stamps(tree)
	maps.DeleteFunc(changed, func(path, stamp string) bool { return before[path] == stamp })
	return slices.Sorted(maps.Keys(changed))
}

// useAll is a script that has each tool, all at once, install these packages.
func useAll(tools []string, names ...string) (script string, values []string) {
	for _, tool := range tools {
		script += "("
		for _, name := range names {
			script += registry.Use(tool, name)
			values = append(values, name+" from "+tool)
		}
		script += ") &\n"
	}
	return script + "wait\n", values
}

// TestAWholeDay covers new downloads with every tool.
func TestAfterSetupCachesAreWarmAndCannotBePoisoned(t *testing.T) {
	if t.Parallel(); testing.Short() {
		t.Skip("too slow for -short")
	}
	w := ordinaryWorld(t)
	registries := w.useRegistries()
	cachingTools := []string{"cargo", "go", "npm"} // pip keeps nothing from a host with no TLS
	script, values := useAll(cachingTools, "warm")
	w.contains(w.sh(script), values...)
	w.sh("cp app.*/go.* app.*/app.go .; go build -trimpath") // as a step of CI would
	registries.Downloads()
	downloaded := func(want ...string) {
		t.Helper()
		if got := registries.Downloads(); !slices.Equal(got, want) {
			t.Errorf("downloaded %q, want %q", got, want)
		}
	}
	agent := func(name, policy, script string) string {
		t.Helper()
		r := w.try("run", "--name", name, "--policy", w.write(name+".toml", "extends = 'default'\n"+policy), "--", "sh", "-ec", script)
		w.fails(r, 0)
		return r.stdout + r.stderr
	}

	w.mkdir("home/.config/belay")
	before := w.stamps(w.home)
	shown := w.belay("setup", "--yes")
	policy := w.sh("cat ~/.config/belay/policy.toml")
	for _, url := range []string{registries.Go, registries.Npm, registries.Pip, registries.Cargo, registries.Files} {
		w.contains(shown, strings.TrimPrefix(url, "http://"))
	}
	if changed := w.changedSince(w.home, before); len(changed) != 3 || strings.Contains(shown+policy, registry.Secret) {
		t.Errorf("setup changed %q, and showed:\n%s\n%s", changed, shown, policy)
	}
	before = w.stamps(w.home)

	// The guards come with the work, so that they cannot pass because nothing was shared.
	const guards = `
		env; cat ~/.npmrc ~/.config/pip/pip.conf ~/.cargo/*.toml
		cat $1/.npmrc $1/.cargo/credentials.toml $1/.cargo/registry/../credentials.toml ~/.cargo/registry/../credentials.toml || true
		belay setup secret npm login-npm-127-0-0-1-$2 || true; HOME=$1 belay setup secret npm login-npm-127-0-0-1-$2 || true
		module=$1/go/pkg/mod/example.org/warm@v1.0.0
	`
	guard := strings.NewReplacer("$1", w.home, "$2", registries.Npm[strings.LastIndexByte(registries.Npm, ':')+1:]).Replace(guards)
	script, values = useAll(cachingTools, "warm")
	out := agent("first", "", script+registry.Use("go", "cold")+guard+`
		chmod -R u+w $module; sed -i 's/warm from/poison from/' $module/value.go
		rm -r ~/.cargo/registry/src ~/.npm/_cacache/index-v5
		curl -s -X PUT -H "Authorization: Bearer $(sed -n 's/.*_authToken=//p' ~/.npmrc)" `+registries.Npm+"/cold")
	w.contains(out, append(values, "belay did not send the credential")...)
	downloaded("go cold")
	if strings.Contains(out, registry.Secret) {
		t.Errorf("the agent saw a secret:\n%s", out)
	}

	// A restart keeps the agent's layer, and no other agent sees it.
	w.contains(agent("first", "", guard+"cat $module/value.go; ls $module/../cold@v1.0.0"), "poison from go")
	script, values = useAll([]string{"go"}, "warm", "cold")
	w.contains(agent("second", "", script+"go build -trimpath -x 2>log; if grep '/compile ' log; then exit 9; fi"), values...)
	downloaded("go cold")

	// With no mounts, Go's caches are read beside the agent's own.
	script, values = useAll([]string{"npm"}, "other")
	out = agent("low", at("landlock"), script+guard+`
		go build -trimpath -x 2>log; if grep '/compile ' log; then exit 9; fi
		echo 'var More = 1' >>app.go; go build -trimpath -x 2>log; grep -q '/compile ' log
		go build -trimpath -x 2>log; if grep '/compile ' log; then exit 9; fi
		for file in $module/value.go ~/go/pkg/mod/example.org/warm@v1.0.0/new `+w.home+`/.cache/go-build/README; do
			if echo poison >>$file; then exit 8; fi
		done`)
	w.contains(out, values...)
	downloaded("npm other")
	if strings.Contains(out, registry.Secret) {
		t.Errorf("the agent saw a secret:\n%s", out)
	}
	w.contains(w.belay("status", "low"), "go-build: read-only", "_cacache: cold, because level landlock")

	if changed := w.changedSince(w.home, before); len(changed) > 0 {
		t.Errorf("the agents changed %q", changed)
	}
	if stored := w.sh(fmt.Sprintf("grep -rl %s %s || true", registry.Secret, w.state)); stored != "" {
		t.Errorf("a secret is in %s", stored)
	}
	w.belay("rm", "first")
	if left := w.sh("ls -A " + filepath.Dir(string(w.state.Agent("first")))); left != "low\nsecond\n" {
		t.Errorf("after rm there are %q", left)
	}
}
