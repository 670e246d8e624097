package attention

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/hint"
)

// Relative returns scopes as paths from the top of the repository. One that lies outside it is an error.
func Relative(scopes []string, top string) ([]string, error) {
	var all []string
	for _, scope := range scopes {
		relative := path.Clean(scope)
		if filepath.IsAbs(scope) {
			relative, _ = filepath.Rel(resolve(top), resolve(relative))
		}
		if !filepath.IsLocal(relative) {
			return nil, hint.With(fmt.Errorf("cannot use the write scope %q: it is outside the repository", scope),
				"give a path in %s", top)
		}
		all = append(all, relative)
	}
	return all, nil
}

// resolve follows the links in as much of an absolute path as exists.
func resolve(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil || name == "/" {
		return target
	}
	return filepath.Join(resolve(filepath.Dir(name)), filepath.Base(name))
}

func within(file, scope string) bool {
	scope = path.Clean(scope)
	return scope == "." || file == scope || strings.HasPrefix(file, scope+"/")
}
