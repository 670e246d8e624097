package login

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/internal/store/statedir"
)

// A Store is the folder that the agents of one harness share. They can write it, so no link in it is followed.
type Store struct {
	state   statedir.Dir
	profile profile.Profile
}

// StoreOf returns a harness's store, which need not exist.
func StoreOf(state statedir.Dir, p profile.Profile) Store { return Store{state, p} }

// Dir is the store's real path.
func (s Store) Dir() string { return filepath.Join(fspath.Real(s.state.Logins()), s.profile.Name) }

func (s Store) folder() string { return filepath.Join(s.Dir(), harness.LoginFolder) }

func (s Store) file() string { return filepath.Join(s.folder(), filepath.Base(s.profile.Logins[0])) }

// Exists reports whether the store holds a login. Only the harness can tell whether that is still valid.
func (s Store) Exists() bool {
	if !harness.SharesLogin(s.profile) {
		return false
	}
	info, err := os.Lstat(s.folder())
	return err == nil && info.IsDir() && harness.HoldsLogin(s.file())
}

// Status says whether a harness has a shared login.
type Status struct {
	Harness  string `json:"harness"`
	LoggedIn bool   `json:"logged_in"`
	// Updated is when the harness last made or refreshed it.
	Updated time.Time `json:"updated,omitzero"`
	// OutrankedBy names a variable of the caller's that an agent would use instead.
	OutrankedBy string `json:"outranked_by,omitempty"`
}

// Status returns the state of the store.
func (s Store) Status() Status {
	st := Status{Harness: s.profile.Name, LoggedIn: s.Exists()}
	if info, err := os.Lstat(s.file()); err == nil && st.LoggedIn {
		st.Updated = info.ModTime().UTC()
	}
	for _, name := range append(harness.Keys(s.profile), s.profile.Login.Outranked...) {
		if st.OutrankedBy == "" && os.Getenv(name) != "" {
			st.OutrankedBy = name
		}
	}
	return st
}

// List returns the state of each harness that can share a login.
func List(state statedir.Dir) (all []Status) {
	for _, p := range harness.All(harness.UserDir()) {
		if harness.SharesLogin(p) {
			all = append(all, StoreOf(state, p).Status())
		}
	}
	return all
}

// Logout removes the login, from live agents too.
func (s Store) Logout() error {
	err := s.empty()
	agents, _ := s.state.Agents()
	for _, a := range agents {
		if last, _ := a.Latest(); last != "" && usedStore(last, s.Dir()) {
			err = errors.Join(err, harness.UnlinkLogin(s.profile, a.Home()))
		}
	}
	return err
}

func usedStore(r statedir.Run, dir string) bool {
	var launch struct{ Login string }
	return atomicfile.ReadJSON(r.Recipe(), &launch) == nil && launch.Login == dir
}

// empty removes all that is in the store. The folder itself stays, because live agents have it mounted.
func (s Store) empty() error {
	entries, err := os.ReadDir(s.Dir())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, statedir.RemoveAll(filepath.Join(s.Dir(), entry.Name())))
	}
	return err
}

// replace makes a file the login, and the only thing in the store.
func (s Store) replace(file string) error {
	if err := os.MkdirAll(s.Dir(), 0o700); err != nil {
		return err
	}
	if err := errors.Join(os.Chmod(s.Dir(), 0o700), s.empty(), os.Chmod(file, 0o600)); err != nil {
		return err
	}
	if err := os.Mkdir(s.folder(), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	folder, err := nolink.OpenDir(s.folder())
	if err != nil {
		return err
	}
	defer folder.Close()
	return unix.Renameat(unix.AT_FDCWD, file, int(folder.Fd()), filepath.Base(s.file()))
}
