package harness

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/profile"
)

// LoginFolder is the folder, inside the one that agents share, that holds the login. It is a level down because
// claude makes a lock beside it.
const LoginFolder = "auth"

// linkedMark exists in a home whose login is a link to the shared one. A harness that renames a new file over the
// link has not made a login of the agent's own.
const linkedMark = ".belay/login-linked"

// emptyLogin is the size of a file with no login in it.
const emptyLogin = int64(len("{}\n"))

// SharesLogin reports whether a profile says how to log in once for all agents.
func SharesLogin(p profile.Profile) bool { return len(p.Login.Args) > 0 && len(p.Logins) > 0 }

// Keys names the profile's variables that hold a key or a token.
func Keys(p profile.Profile) []string {
	return slices.DeleteFunc(slices.Clone(p.Env), func(name string) bool {
		return !strings.HasSuffix(name, "_KEY") && !strings.Contains(name+"_", "_TOKEN_")
	})
}

// HoldsLogin reports whether a file has something in it. It does not read the file.
func HoldsLogin(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > emptyLogin
}

// OwnLogin returns the file, relative to a private home, of a login that was made in that home, or "".
func OwnLogin(p profile.Profile, dir string) string {
	if _, err := os.Lstat(filepath.Join(dir, linkedMark)); err == nil {
		return ""
	}
	for _, file := range p.Logins {
		// A policy that shares the user's own folder leaves a link here.
		if info, err := os.Lstat(filepath.Join(dir, file)); err == nil && info.Size() > emptyLogin {
			return file
		}
	}
	return ""
}

// UnlinkLogin removes from a private home what it has of the shared login.
func UnlinkLogin(p profile.Profile, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	_, err = home{root}.shareLogin(p, "")
	return err
}

// shareLogin leads the harness to the login in the shared folder, or away from it if that is "". It returns the K=V
// to add to the environment.
func (h home) shareLogin(p profile.Profile, shared string) (env []string, err error) {
	if !SharesLogin(p) {
		return nil, nil
	}
	if p.Login.Env != "" {
		if shared != "" {
			env = []string{p.Login.Env + "=" + filepath.Join(shared, LoginFolder)}
		}
		return env, nil
	}
	if _, err := h.root.Lstat(linkedMark); err != nil && shared == "" {
		return nil, nil //nolint:nilerr // it was never linked
	}
	file := p.Logins[0]
	if err := h.makeDir(filepath.Dir(file)); err != nil {
		return nil, err
	}
	if shared == "" {
		return nil, errors.Join(h.root.RemoveAll(file), h.root.RemoveAll(linkedMark))
	}
	if err := h.link(file, filepath.Join(shared, LoginFolder, filepath.Base(file))); err != nil {
		return nil, err
	}
	return nil, h.put(profile.File{Path: linkedMark}, nil, nil)
}
