package usertools

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/model/spec"
)

// goVariables say where modules come from, and how they are built. The build cache is warm only if those agree.
var goVariables = []string{
	"GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE", "GOVCS", "GOTOOLCHAIN",
	"GOFLAGS", "GOEXPERIMENT", "GOAMD64", "GOARM64", "GOFIPS140",
	"CGO_ENABLED", "CGO_CFLAGS", "CGO_CPPFLAGS", "CGO_CXXFLAGS", "CGO_LDFLAGS",
}

func readGo(r *reader) {
	var file []entry
	if r.Env["GOENV"] != "off" {
		text, _ := r.open(cmp.Or(r.path(r.Env["GOENV"]), r.config("go/env")))
		file = entries(text, "=", false)
		r.carry(".config/go/env", r.lines(file))
	}
	r.variables(func(name string) bool { return slices.Contains(goVariables, name) })

	get := func(name string) string { return cmp.Or(r.Env[name], valueOf(file, name)) }
	gopath := cmp.Or(r.path(filepath.SplitList(get("GOPATH"))...), r.home("go"))
	r.addCache(spec.Cache{Variable: spec.GoBuildCache}, cmp.Or(r.path(get("GOCACHE")), r.cache("go-build")))
	r.addCache(spec.Cache{Variable: spec.GoModuleCache}, cmp.Or(r.path(get("GOMODCACHE")), gopath+"/pkg/mod"))
}
