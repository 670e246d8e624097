package setup

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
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

// findCargoDefault learns the host of cargo's own registry, which no command prints. It has cargo resolve a dependency
// in an empty home, through a proxy that notes the host and connects to nothing.
func (f *finding) findCargoDefault(ctx context.Context, program string) {
	dir := filepath.Join(f.scratch, "cargo")
	manifest := filepath.Join(dir, "Cargo.toml")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		f.note(fmt.Sprintf("cannot find the default registry of cargo: %v", err))
		return
	}
	// Another user of this machine could reach the proxy, and must not choose the host.
	password := rand.Text()
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("belay:"+password))
	var host atomic.Pointer[string]
	proxy := http.Server{ReadHeaderTimeout: time.Second}
	proxy.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") == login {
			host.CompareAndSwap(nil, &r.Host)
		}
		w.WriteHeader(http.StatusForbidden)
	})
	go proxy.Serve(listener) //nolint:errcheck // it ends with Close
	defer proxy.Close()

	if errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(manifest, []byte(cargoProject), 0o600)) == nil {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		cmd := f.command(ctx, program, "generate-lockfile", "--manifest-path", manifest)
		cmd.Env = append(cmd.Env,
			"CARGO_HOME="+filepath.Join(dir, "home"), "CARGO_NET_RETRY=0", "CARGO_NET_OFFLINE=false", "no_proxy=", "NO_PROXY=",
			"CARGO_HTTP_PROXY=http://belay:"+password+"@"+listener.Addr().String(),
			"CARGO_REGISTRIES_CRATES_IO_PROTOCOL=sparse")
		_ = cmd.Run() // it is meant to fail
	}
	if host.Load() == nil {
		f.note("cannot find the default registry of cargo")
		return
	}
	f.addSite("https://"+strings.TrimSuffix(*host.Load(), ":443")+"/", builtIn)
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
