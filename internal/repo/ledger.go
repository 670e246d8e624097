package repo

import (
	"bytes"
	"encoding/gob"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/atomicfile"
	"github.com/belay/belay/internal/flock"
	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/sandbox"
)

// A ledger says which of the paths that a repository names are the operator's word. An agent that can commit can
// also add any path to the index, and below level full to the config, so no other path may be shared on that ground.
type ledger struct {
	// Activity is that of the git directory when it was read.
	Activity activity
	// Trusted has the paths that appeared while no agent could write the git directory. Those from the index are
	// relative, and a submodule's ends in a slash. Those from pointers are absolute.
	Trusted map[string]bool
	// Suspect has the others, each with its object. One is trusted once the operator stages another object for it.
	Suspect map[string]bool
	// submodules are the trusted ones.
	submodules []string
}

// key is the name of an index entry in Trusted.
func (e staged) key(name []byte) string {
	if e.mode == gitlinkMode {
		return string(name) + "/"
	}
	return string(name)
}

// ledger returns a repository's ledger as of now, and stores nothing.
func (s Store) ledger(r repository) ledger {
	l, _ := s.read(r)
	return l
}

// read brings the stored ledger up to date, and reports whether that changed it.
func (s Store) read(r repository) (now ledger, changed bool) {
	index := r.gitDir + "/index"
	now = ledger{Activity: s.activity(index), Suspect: map[string]bool{}}
	cfg := r.config(User{})
	data, whole := r.indexFile()
	pointers := r.pointers(cfg)

	was, stored := s.load(r)
	if !stored && r.gitDir != r.common {
		was.Trusted = s.ledger(r.main()).Trusted
	}
	// The second look is for an agent that started while the repository was being read.
	quiet := !now.Activity.Live && was.Activity == now.Activity && s.activity(index) == now.Activity
	now.Trusted = make(map[string]bool, len(was.Trusted))
	judge := func(key string, object []byte, matched bool) {
		if was.Trusted[key] {
			now.Trusted[key] = true
			return
		}
		switch withObject := key + "\x00" + string(object); {
		case !quiet || was.Suspect[withObject]:
			now.Suspect[withObject] = true
		case matched:
			now.Trusted[key] = true
		}
	}
	for _, path := range pointers {
		judge(path, nil, true)
	}
	whole = parseIndex(data, cfg, func(name []byte, e staged) bool {
		key := e.key(name)
		// An entry that git never matched with a file came from a commit, which an agent may have made.
		matched := e.inode != 0 || e.intended
		if e.mode == gitlinkMode && quiet && !was.Trusted[key] {
			matched = now.Activity.Marks == 0 || isSubmodule(filepath.Join(r.top, key), e.object)
		}
		judge(key, e.object, matched)
		if e.mode == gitlinkMode && now.Trusted[key] && filepath.IsLocal(key) {
			now.submodules = append(now.submodules, filepath.Join(r.top, key))
		}
		return true
	}) && whole
	// What an agent put where it could not be read must not later pass for the operator's.
	now.Activity.Live = now.Activity.Live || !quiet && (!whole || cfg.partial())

	sameActivity := was.Activity == now.Activity || was.Activity.Live && now.Activity.Live
	return now, !stored || !sameActivity || !maps.Equal(was.Trusted, now.Trusted) || !maps.Equal(was.Suspect, now.Suspect)
}

// isSubmodule reports whether a folder is checked out at a commit, or has yet to be.
func isSubmodule(dir string, commit []byte) bool {
	_, empty := list(dir, 0)
	c, _ := Locate(dir)
	return empty || c.Top == dir && c.Head == hex.EncodeToString(commit)
}

// main returns the main work tree of the repository.
func (r repository) main() repository {
	return repository{top: filepath.Dir(r.common), gitDir: r.common, common: r.common}
}

// pointers returns the real paths that a repository sends git to, for settings and for objects.
func (r repository) pointers(cfg *config) (paths []string) {
	for _, path := range slices.Concat(cfg.files, r.objectStores()) {
		paths = append(paths, fspath.Real(path))
	}
	return paths
}

// objectStores returns the repository's folder of objects, and then its alternates.
func (r repository) objectStores() []string {
	stores := []string{r.common + "/objects"}
	for text := range strings.Lines(string(read(stores[0]+"/info/alternates", maxText))) {
		if text = strings.TrimSuffix(text, "\n"); text != "" && text[0] != '#' {
			stores = append(stores, from(stores[0], text))
		}
	}
	return stores[:min(len(stores), maxEntries)]
}

// load returns the zero ledger for one that is missing or damaged. After any agent has run, that trusts nothing.
func (s Store) load(r repository) (l ledger, ok bool) {
	if s == "" || loadGob(s.file(r.gitDir, "ledger"), &l) != nil {
		return ledger{}, false
	}
	return l, true
}

// update stores the ledgers of a view's repositories. It does so for a write path that is no repository too,
// so that one which the operator makes there later is the operator's.
func (s Store) update(v sandbox.View) {
	var todo []repository
	if r, ok := find(v.Dir); ok {
		todo = append(todo, r)
	}
	for _, path := range v.Write {
		if r, ok := at(path); ok || path == v.Dir {
			todo = append(todo, r)
		}
	}
	done := map[string]bool{}
	for ; len(todo) > 0 && len(done) < maxSubmodules && s.make() == nil; todo = todo[1:] {
		r := todo[0]
		if done[r.gitDir] || !anyHolds(v.Write, r.gitDir) {
			continue
		}
		done[r.gitDir] = true
		if r.gitDir != r.common {
			todo = append(todo, r.main())
		}
		for _, path := range s.store(r).submodules {
			if sub, ok := at(path); ok {
				todo = append(todo, sub)
			}
		}
	}
}

func anyHolds(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Within(path, dir) })
}

// store saves a ledger as of now. If that fails, the next reading only trusts less.
func (s Store) store(r repository) (l ledger) {
	_ = flock.With(s.file(r.gitDir, "lock"), func() error {
		var changed bool
		if l, changed = s.read(r); changed {
			return saveGob(s.file(r.gitDir, "ledger"), l)
		}
		return nil
	})
	return l
}

// saveGob stores a value that holds names of files, which need not be UTF-8.
func saveGob(path string, value any) error {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(value); err != nil {
		return err
	}
	return atomicfile.Write(path, data.Bytes())
}

func loadGob(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(into)
}
