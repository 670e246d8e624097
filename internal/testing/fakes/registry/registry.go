// Package registry serves package registries on loopback, for the real go, npm, pip and cargo.
//
// Each has version 1.0.0 of a package by any name, whose one value is "NAME from TOOL". All but Go's want a secret,
// since the go command sends none without TLS. pip and cargo download from a second host.
package registry

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Secret is in the token or password of each registry, so that a test can search for them all.
const Secret = "s3cr3t-of-the-registry"

// Registries are running servers.
type Registries struct {
	// These are the servers' URLs. Files is the second host.
	Go, Npm, Pip, Cargo, Files string

	mu        sync.Mutex
	downloads []string
}

// Start serves the registries until the test ends.
func Start(t testing.TB) *Registries {
	r := &Registries{}
	serve := func(authorization string, answer func(path string) []byte) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if authorization != "" && request.Header.Get("Authorization") != authorization {
				w.Header().Set("WWW-Authenticate", "Basic")
				http.Error(w, "log in", http.StatusUnauthorized)
			} else if body := answer(request.URL.Path); body == nil {
				http.NotFound(w, request)
			} else {
				w.Header().Set("Cache-Control", "max-age=3600")
				_, _ = w.Write(body)
			}
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	r.Files = serve("", r.file)
	r.Go = serve("", r.goProxy)
	r.Npm = serve("Bearer npm-"+Secret, r.npm)
	r.Pip = serve("Basic "+base64.StdEncoding.EncodeToString([]byte("me:pip/"+Secret)), r.pip)
	r.Cargo = serve("cargo-"+Secret, r.cargo)
	return r
}

// Downloads returns each "TOOL NAME" that was downloaded since the last call, sorted.
func (r *Registries) Downloads() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := slices.Sorted(slices.Values(r.downloads))
	r.downloads = nil
	return all
}

func (r *Registries) download(tool, name string, archive []byte) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.downloads = append(r.downloads, tool+" "+name)
	return archive
}

// HomeFiles are the settings, by their path in a home, of a user who has logged in to all the registries.
func (r *Registries) HomeFiles() map[string]string {
	pip := strings.Replace(r.Pip, "://", "://me:pip%2F"+Secret+"@", 1)
	return map[string]string{
		".config/go/env": "GOPROXY=" + r.Go + "\nGOSUMDB=off\n",
		".npmrc": fmt.Sprintf("registry=%s/\n%s/:_authToken=npm-%s\naudit=false\nfund=false\nupdate-notifier=false\n",
			r.Npm, strings.TrimPrefix(r.Npm, "http:"), Secret),
		".config/pip/pip.conf": "[global]\nindex-url = " + pip + "/simple\ndisable-pip-version-check = true\n",
		".cargo/config.toml": fmt.Sprintf("[source.crates-io]\nreplace-with = 'company'\n"+
			"[registries.company]\nindex = 'sparse+%s/'\ncredential-provider = 'cargo:token'\n", r.Cargo),
		".cargo/credentials.toml": "[registries.company]\ntoken = 'cargo-" + Secret + "'\n",
	}
}

// Use returns a shell script that makes a project in a new folder, has a tool install the package with this name, and
// prints the package's value.
func Use(tool, name string) string {
	script := map[string]string{
		// A program would need Go's runtime, which takes seconds to compile.
		"go": `go mod init example.org/app; go get example.org/NAME@v1.0.0
			printf 'package app\nimport "example.org/NAME"\nconst Value = NAME.Value\n' >app.go
			go build; cat "$(go list -f {{.Dir}} example.org/NAME)/value.go"`,
		"npm": `echo {} >package.json; npm install NAME; node -p 'require("NAME")'`,
		// A new environment with a pip of its own takes seconds, so this runs the pip that it would get.
		"pip": `wheel=$(python3 -c 'import sysconfig; print(sysconfig.get_config_var("WHEEL_PKG_DIR"))')
			python3 "$(echo "$wheel"/pip-*.whl)/pip" install -q --target . NAME; python3 -c 'import NAME; print(NAME.value)'`,
		"cargo": `mkdir src; echo 'fn main() { println!("{}", NAME::VALUE) }' >src/main.rs
			printf '[package]\nname = "app"\nedition = "2021"\n[dependencies]\nNAME = "1"\n' >Cargo.toml; cargo run -q`,
	}[tool]
	return `(cd "$(mktemp -d "$PWD/app.XXXXXX")"; ` + strings.ReplaceAll(script, "NAME", name) + ")\n"
}

func (r *Registries) goProxy(request string) []byte {
	module, file, _ := strings.Cut(request[1:], "/@v/")
	name, ok := strings.CutPrefix(module, "example.org/")
	switch {
	case !ok:
	case file == "list":
		return []byte("v1.0.0\n")
	case file == "v1.0.0.info":
		return []byte(`{"Version":"v1.0.0"}`)
	case file == "v1.0.0.mod":
		return []byte("module " + module + "\n")
	case file == "v1.0.0.zip":
		return r.download("go", name, goModule(name))
	}
	return nil
}

func (r *Registries) npm(request string) []byte {
	name, file, _ := strings.Cut(request[1:], "/-/")
	archive := npmPackage(name)
	if file != "" {
		return r.download("npm", name, archive)
	}
	sum := sha512.Sum512(archive)
	return fmt.Appendf(nil, `{"name":%[1]q,"dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":%[1]q,`+
		`"version":"1.0.0","dist":{"tarball":"%[2]s/%[1]s/-/%[1]s-1.0.0.tgz","integrity":"sha512-%[3]s"}}}}`,
		name, r.Npm, base64.StdEncoding.EncodeToString(sum[:]))
}

func (r *Registries) pip(request string) []byte {
	name := path.Base(request)
	return fmt.Appendf(nil, `<!DOCTYPE html><html><a href="%s/pip/%[2]s/%[2]s-1.0.0-py3-none-any.whl">`+
		`%[2]s-1.0.0-py3-none-any.whl</a></html>`, r.Files, name)
}

func (r *Registries) cargo(request string) []byte {
	if request == "/config.json" {
		return fmt.Appendf(nil, `{"dl":"%s/cargo/{crate}/{version}","auth-required":true}`, r.Files)
	}
	name := path.Base(request)
	return fmt.Appendf(nil, `{"name":%q,"vers":"1.0.0","deps":[],"cksum":"%x","features":{},"yanked":false}`+"\n",
		name, sha256.Sum256(crate(name)))
}

func (r *Registries) file(request string) []byte {
	switch parts := strings.Split(request, "/"); {
	case len(parts) != 4:
	case parts[1] == "pip":
		return r.download("pip", parts[2], wheel(parts[2]))
	case parts[1] == "cargo":
		return r.download("cargo", parts[2], crate(parts[2]))
	}
	return nil
}
