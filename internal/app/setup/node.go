package setup

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

func (f *finding) askNpm(ctx context.Context) bool {
	program := f.program("npm")
	if program == "" {
		return false
	}
	out, _ := f.answer(ctx, question{program: program, args: []string{"config", "list", "--json"}})
	var config map[string]json.RawMessage
	_ = json.Unmarshal([]byte(out), &config) // the user's own file has been read already
	for _, key := range slices.Sorted(maps.Keys(config)) {
		var address string
		if (key == "registry" || strings.HasSuffix(key, ":registry")) && json.Unmarshal(config[key], &address) == nil {
			f.addSite(address, builtIn)
		}
	}
	return true
}

// askPnpm leaves the question to npm if it can, since both take their registry from the same file.
func (f *finding) askPnpm(ctx context.Context) bool {
	program := f.program("pnpm")
	if program != "" && f.program("npm") == "" {
		out, _ := f.answer(ctx, question{program: program, args: []string{"config", "get", "registry"}})
		f.addSite(out, builtIn)
	}
	return program != ""
}

func (f *finding) askYarn(ctx context.Context) bool {
	program := f.program("yarn", "yarnpkg")
	if program == "" {
		return false
	}
	// Yarn 1 takes npm's registry over its own default, and every command of it can write to the user's home.
	home := filepath.Join(f.scratch, "yarn")
	env := []string{"HOME=" + home, "XDG_CACHE_HOME=" + home, "XDG_DATA_HOME=" + home, "YARN_CACHE_FOLDER=" + home}
	for variable, folder := range map[string]string{"COREPACK_HOME": ".cache/node/corepack", "VOLTA_HOME": ".volta"} {
		if f.Env[variable] == "" {
			env = append(env, variable+"="+filepath.Join(f.Home, folder))
		}
	}
	if len(f.found["yarn"].Registries) > 0 {
		return true
	}
	out, ok := f.answer(ctx, question{program, []string{"config", "get", "npmRegistryServer"}, env})
	if ok && !strings.Contains(out, "://") {
		out, _ = f.answer(ctx, question{program, []string{"config", "get", "registry"}, env})
	}
	f.addSite(out, builtIn)
	return true
}
