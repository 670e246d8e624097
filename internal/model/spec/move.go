package spec

import (
	"maps"
	"slices"
	"strings"
)

// Moved returns a copy of the view in which each path has been passed through move.
func (v View) Moved(move func(string) string) View {
	v.Dir = move(v.Dir)
	v.Git.Private = move(v.Git.Private)
	for _, list := range []*[]string{&v.Read, &v.Write, &v.Hide, &v.StandIns, &v.Optional} {
		*list = movePaths(*list, move)
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	v.HidePatterns = slices.Clone(v.HidePatterns)
	for i, p := range v.HidePatterns {
		v.HidePatterns[i].Dir = move(p.Dir)
	}
	v.Guards = slices.Clone(v.Guards)
	for i, g := range v.Guards {
		v.Guards[i].Path = move(g.Path)
	}
	v.HomeLinks = maps.Clone(v.HomeLinks)
	for name, path := range v.HomeLinks {
		v.HomeLinks[name] = move(path)
	}
	return v
}

func movePaths(paths []string, move func(string) string) []string {
	paths = slices.Clone(paths)
	for i, path := range paths {
		paths[i] = move(path)
	}
	return paths
}

// MoveVariables returns a copy of env in which the paths that lead to tools and libraries have been passed through
// move.
func MoveVariables(env map[string]string, move func(string) string) map[string]string {
	env = maps.Clone(env)
	for _, name := range slices.Concat([]string{"PATH"}, ToolHomes, SearchPaths) {
		if value := env[name]; value != "" {
			env[name] = strings.Join(movePaths(strings.Split(value, ":"), move), ":")
		}
	}
	return env
}
