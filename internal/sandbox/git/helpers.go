package git

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
)

// CredentialHelpers returns the command of each helper that the user's git could run outside a repository.
// It fails if an agent could choose them: by a config file that it could have written, or can write now.
func (u User) CredentialHelpers() (commands []string, err error) {
	opened := 0
	var read func(path string)
	read = func(path string) {
		opened++
		mayAppear := u.Ledger.Writable(fspath.Real(path))
		switch {
		case opened > maxConfigs:
			err = fmt.Errorf("git's config has over %d files", maxConfigs)
			return
		case mayAppear || u.Ledger.Check(path) != nil || fspath.Exists(path) && u.Ledger.Tainted(path):
			err = hint.With(fmt.Errorf("an agent could have written %s, which says what git runs", path),
				"check that file, and save it again while no such agent runs")
		}
		for s := range settings(string(readStart(path, maxText))) {
			if command := helperCommand(s); command != "" {
				commands = append(commands, command)
			} else if isInclude(s.key) && !needsRepository(s) {
				read(fspath.From(filepath.Dir(path), expandHome(s.value, u.Home)))
			}
		}
	}
	for _, path := range u.Configs {
		read(path)
	}
	return commands, err
}

// helperCommand returns the line that git gives to the shell for a setting that names a credential helper, or "".
func helperCommand(s setting) string {
	section, _, name := s.split()
	switch {
	case section != "credential" || name != "helper" || s.value == "":
		return ""
	case s.value[0] == '!':
		return s.value[1:]
	case filepath.IsAbs(s.value):
		return s.value
	}
	return "git-credential-" + s.value
}

// needsRepository reports whether an include has a condition that fails outside a repository.
func needsRepository(include setting) bool {
	_, text, _ := include.split()
	return strings.HasPrefix(text, inGitDir) || strings.HasPrefix(text, inGitDirAnyCase) ||
		strings.HasPrefix(text, onBranch)
}
