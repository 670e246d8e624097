package usertools

import (
	"cmp"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/model/spec"
)

func readPip(r *reader) {
	const usual = ".config/pip/pip.conf"
	files := []struct{ path, inHome string }{{r.home(".pip/pip.conf"), ".pip/pip.conf"}, {r.config("pip/pip.conf"), usual}}
	if named := r.path(r.Env["PIP_CONFIG_FILE"]); named != "" {
		files = files[1:]
		files[0].path = named
	}
	var cache string
	for _, f := range files {
		text, _ := r.open(f.path)
		file := entries(text, "=:", true)
		r.carry(f.inHome, r.lines(file))
		cache = cmp.Or(valueOf(file, "cache-dir"), valueOf(file, "cache_dir"), cache)
	}
	r.variables(prefixed("PIP_"))
	r.addCache(spec.Cache{InHome: ".cache/pip"}, cmp.Or(r.path(r.Env["PIP_CACHE_DIR"], cache), r.cache("pip")))
}

func readUV(r *reader) {
	file := r.openTable(cmp.Or(r.path(r.Env["UV_CONFIG_FILE"]), r.config("uv/uv.toml")), toml.Unmarshal)
	cache := cmp.Or(r.path(r.Env["UV_CACHE_DIR"], textAt(file, "cache-dir")), r.cache("uv"))
	r.carryTOML(".config/uv/uv.toml", file)
	r.variables(prefixed("UV_"))
	r.addCache(spec.Cache{InHome: ".cache/uv"}, cache)
}
