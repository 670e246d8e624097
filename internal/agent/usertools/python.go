package usertools

import (
	"cmp"
	"slices"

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
		r.ReplacesDefault = r.ReplacesDefault || valueOf(file, "index-url")+valueOf(file, "index_url") != ""
		cache = cmp.Or(valueOf(file, "cache-dir"), valueOf(file, "cache_dir"), cache)
	}
	r.ReplacesDefault = r.ReplacesDefault || r.Env["PIP_INDEX_URL"] != ""
	r.variables(prefixed("PIP_"))
	r.addCache(spec.Cache{InHome: ".cache/pip"}, cmp.Or(r.path(r.Env["PIP_CACHE_DIR"], cache), r.cache("pip")))
}

func readUV(r *reader) {
	file := r.openTable(cmp.Or(r.path(r.Env["UV_CONFIG_FILE"]), r.config("uv/uv.toml")), toml.Unmarshal)
	cache := cmp.Or(r.path(r.Env["UV_CACHE_DIR"], textAt(file, "cache-dir")), r.cache("uv"))
	indexes, _ := file["index"].([]any)
	r.ReplacesDefault = r.Env["UV_DEFAULT_INDEX"]+r.Env["UV_INDEX_URL"]+textAt(file, "index-url") != "" ||
		slices.ContainsFunc(indexes, func(index any) bool {
			t, _ := index.(table)
			return t["default"] == true
		})
	r.carryTOML(".config/uv/uv.toml", file)
	if file["link-mode"] == nil { // otherwise uv warns that the agent's cache and its directory are different mounts
		r.Settings.Env["UV_LINK_MODE"] = "copy"
	}
	r.variables(prefixed("UV_"))
	r.addCache(spec.Cache{InHome: ".cache/uv"}, cache)
}
