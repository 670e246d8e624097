package spec

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// Environment returns the variables that any program starts with in a sandbox of this view, with given on top.
// home and temp are as that program sees them.
func (v View) Environment(given map[string]string, home, temp string) map[string]string {
	env := map[string]string{
		"HOME": home, "TMPDIR": temp, "PWD": v.Dir, "USER": "agent", "LOGNAME": "agent", "LANG": "C.UTF-8",
	}
	maps.Copy(env, given)
	v.PointAtAuthorities(env, home)
	path := filepath.SplitList(cmp.Or(env["PATH"], "/usr/local/bin:/usr/bin:/bin"))
	path = slices.DeleteFunc(path, func(dir string) bool {
		return filepath.IsAbs(dir) && !v.HasPrograms(fspath.Real(dir))
	})
	env["PATH"] = strings.Join(path, ":")
	return env
}

// SetUpTools adds the variables of the operator's caches and tools to env, and returns the tools' files for the
// private home. The settings refer to other variables, such as the placeholders of credentials, so env must have those.
func (g Grants) SetUpTools(env, caches map[string]string, tools map[string]ToolConfig) (files map[string]string) {
	var pairs []string
	for name, value := range env {
		pairs = append(pairs, Reference(name), value)
	}
	fill := strings.NewReplacer(pairs...).Replace
	set := func(variables map[string]string) {
		for name, value := range variables {
			if !slices.Contains(g.Asked.Env, name) && !slices.Contains(g.Built.Env, name) {
				env[name] = fill(value)
			}
		}
	}
	set(caches)
	files = map[string]string{}
	for _, tool := range tools {
		set(tool.Env)
		for name, text := range tool.Files {
			files[name] = fill(text)
		}
	}
	return files
}
