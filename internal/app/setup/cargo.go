package setup

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func (f *finding) askCargo(ctx context.Context) bool {
	program := f.program("cargo")
	if program == "" {
		return false
	}
	if !f.found["cargo"].ReplacesDefault {
		f.findCargoDefault(ctx, program)
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	for _, index := range slices.Clone(f.sites) {
		if downloads := f.cargoDownloads(ctx, index); downloads == "" {
			f.noteUnknownDownloads(index)
		} else {
			f.addAnswered(downloads, index)
		}
	}
	return true
}

const cargoProject = `[package]
name = "probe"
version = "0.0.0"
[lib]
path = "lib.rs"
[dependencies]
any = "1"
[workspace]
`

// findCargoDefault learns the host of cargo's own registry, which no command prints. Asked to resolve a dependency
// offline in an empty home, cargo fails, but first makes a folder that it names after that host.
func (f *finding) findCargoDefault(ctx context.Context, program string) {
	dir := filepath.Join(f.scratch, "cargo")
	manifest := filepath.Join(dir, "Cargo.toml")
	if errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(manifest, []byte(cargoProject), 0o600)) == nil {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		cmd := f.command(ctx, program, "generate-lockfile", "--offline", "--manifest-path", manifest)
		cmd.Env = append(cmd.Env, "CARGO_HOME="+filepath.Join(dir, "home"))
		_ = cmd.Run()
	}
	folders, _ := os.ReadDir(filepath.Join(dir, "home/registry/index"))
	if len(folders) == 0 {
		f.note("cannot find the default registry of cargo")
		return
	}
	name := folders[0].Name() // HOST-HASH
	f.addSite("https://"+name[:max(0, strings.LastIndexByte(name, '-'))]+"/", builtIn)
}

// cargoDownloads returns the URL that an index gives for its files. For the default one it looks in the cache
// first. The cache does not tell two indexes of one host apart.
func (f *finding) cargoDownloads(ctx context.Context, index site) string {
	var text []byte
	cached, _ := filepath.Glob(filepath.Join(f.CargoHome(), "registry/index", index.Hostname()+"-*", "config.json"))
	if len(cached) > 0 && index.role == builtIn && !f.Ledger.Changed(cached[0]) {
		text, _ = os.ReadFile(cached[0])
	} else if strings.HasPrefix(index.Scheme, "http") {
		answer, _ := f.fetch(ctx, index, "config.json")
		text = []byte(answer.text)
	}
	var config struct{ DL string }
	_ = json.Unmarshal(text, &config)
	prefix, _, _ := strings.Cut(config.DL, "{")
	return prefix
}
