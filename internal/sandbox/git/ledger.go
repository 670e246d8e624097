package git

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// A ledger says which of the paths that a repository names were named by the operator. An agent that can commit
// can also add any path to the index, and below level full to the config. So a path is not shared just because
// the repository names it.
type ledger struct {
	// Trusted has the paths that appeared while no agent could write the git directory. Those from the index are
	// relative, and end in a slash for a submodule. Those from pointers are absolute.
	Trusted map[string]bool
	// Suspect has the others, each with its object. One is trusted once the operator stages another object for it.
	Suspect map[string]bool
}

// A storedLedger is a ledger as it is stored. A launch that finds the repository as it was need not decode it.
type storedLedger struct {
	// Activity describes the git directory. Digest is a hash of the index and the pointers.
	Activity activity
	Digest   [sha256.Size]byte
	// Partial means that an agent may have put entries where they could not be read.
	Partial bool
	// Submodules are the trusted ones.
	Submodules []string
	Ledger     []byte
}

// ledger decodes the stored ledger. It is empty if that is missing or damaged.
func (r storedLedger) ledger() (l ledger) {
	if gob.NewDecoder(bytes.NewReader(r.Ledger)).Decode(&l) != nil {
		return ledger{}
	}
	return l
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
	now, _ := s.read(r)
	return now.ledger()
}

// read brings the stored ledger up to date, and reports whether that changed it.
func (s Store) read(r repository) (now storedLedger, changed bool) {
	index := r.gitDir + "/index"
	before := s.activity(index)
	cfg := r.config(User{})
	data, whole := r.indexFile()
	pointers := r.pointers(cfg)
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %v %d", pointers, whole, cfg.hashSize())
	sum.Write(data)
	now = storedLedger{Activity: before, Digest: [sha256.Size]byte(sum.Sum(nil))}

	was, stored := s.load(r)
	if was.Digest == now.Digest {
		changed = was.Activity != before && (!was.Activity.Live || !before.Live)
		was.Activity = before
		return was, changed
	}
	// The activity is checked again, in case an agent started while the repository was being read.
	quiet := !before.Live && !was.Partial && was.Activity == before && s.activity(index) == before
	j := ledgerUpdate{was: was.ledger(), quiet: quiet}
	if !stored && r.gitDir != r.common {
		j.was.Trusted = s.ledger(r.main()).Trusted
	}
	j.now = ledger{Trusted: make(map[string]bool, len(j.was.Trusted)), Suspect: map[string]bool{}}
	for _, path := range pointers {
		j.enter(path, nil, true)
	}
	parsed := parseIndex(data, cfg.hashSize(), func(name []byte, e staged) bool {
		key := e.key(name)
		if e.mode != gitlinkMode {
			j.enter(key, e.object, e.inode != 0 || e.intended)
		} else if dir := filepath.Join(r.top, key); filepath.IsLocal(key) {
			j.enter(key, e.object, quiet && (before.Marks == 0 || isSubmodule(dir, e.object)))
			if j.now.Trusted[key] {
				now.Submodules = append(now.Submodules, dir)
			}
		}
		return true
	})
	now.Partial = !quiet && (!whole || !parsed || cfg.partial())
	now.Ledger, _ = encodeGob(j.now) // an empty ledger trusts nothing
	return now, true
}

// A ledgerUpdate makes a new ledger from the previous one.
type ledgerUpdate struct {
	was, now ledger
	// quiet means that no agent could write the git directory between the two.
	quiet bool
}

// enter adds a path. matched means that git has matched its entry with what is on disk. Any other entry came from
// a commit, which an agent may have made, so it is left for a later update.
func (j *ledgerUpdate) enter(key string, object []byte, matched bool) {
	if j.was.Trusted[key] {
		j.now.Trusted[key] = true
		return
	}
	withObject := key + "\x00" + string(object)
	switch {
	case !j.quiet || j.was.Suspect[withObject]:
		j.now.Suspect[withObject] = true
	case matched:
		j.now.Trusted[key] = true
	}
}

// isSubmodule reports whether a folder is checked out at a commit, or has yet to be.
func isSubmodule(dir string, commit []byte) bool {
	_, empty := listDir(dir, 0)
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
	for text := range strings.Lines(string(readStart(stores[0]+"/info/alternates", maxText))) {
		text = strings.TrimSuffix(text, "\n")
		if text != "" && text[0] != '#' {
			stores = append(stores, fspath.From(stores[0], text))
		}
	}
	return stores[:min(len(stores), maxEntries)]
}

// load returns the zero value for a ledger that is missing or damaged. After any agent has run, that trusts nothing.
func (s Store) load(r repository) (l storedLedger, ok bool) {
	if s == "" || loadGob(s.file(r.gitDir, "ledger"), &l) != nil {
		return storedLedger{}, false
	}
	return l, true
}

// update stores the ledgers of a view's repositories. It also stores one for a write path that is not a
// repository, so that a repository which the operator makes there later is trusted.
func (s Store) update(v spec.View) {
	var todo []repository
	if r, ok := findRepository(v.Dir); ok {
		todo = append(todo, r)
	}
	for _, path := range v.Write {
		if r, ok := repositoryAt(path); ok || path == v.Dir {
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
		for _, path := range s.store(r).Submodules {
			if sub, ok := repositoryAt(path); ok {
				todo = append(todo, sub)
			}
		}
	}
}

// store saves the ledger as of now. If that fails, the next update only trusts less.
func (s Store) store(r repository) (l storedLedger) {
	_ = flock.With(s.file(r.gitDir, "lock"), func() error {
		var changed bool
		l, changed = s.read(r)
		if changed {
			return saveGob(s.file(r.gitDir, "ledger"), l)
		}
		return nil
	})
	return l
}
