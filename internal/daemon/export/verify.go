package export

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	maxEntries   = 1_000_000
	nameAnExport = "name the directory that --out wrote, a zip of it, or an agent"
)

// Verified is what was found intact.
type Verified struct {
	Runs []receipt.Checked  `json:"runs"`
	Key  evidence.PublicKey `json:"public_key,omitempty"`
	// PageTime is set for a report's page, and is when that was made.
	PageTime time.Time `json:"page_time,omitzero"`
	// Unsigned are the other files in an export's folder, which its manifest does not cover.
	Unsigned []string `json:"unsigned,omitempty"`
}

func has(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isExport(path string) bool {
	if has(filepath.Join(path, manifestFile)) {
		return true
	}
	return has(filepath.Join(path, runsDir)) && !has(statedir.Agent(path).Home())
}

// Holds reports whether a path looks like an export, or like the folder of a run.
func Holds(path string) bool {
	dir := statedir.Run(path)
	return isExport(path) || has(dir.Recipe()) || has(dir.BootReceipt()) || has(dir.ClosingReceipt())
}

// Verify checks an export, or the folder of one run, or a zip of either, or a report's page. What is wrong with it
// is a *evidence.Fault.
func Verify(path string, trust receipt.Trust) (Verified, error) {
	if file := fspath.Real(path); isPage(file) {
		return verifyPage(file, trust)
	}
	v := Verified{Runs: []receipt.Checked{}}
	err := within(path, func(dir string, beside []string) error {
		err := v.either(dir, trust)
		v.Unsigned = append(v.Unsigned, beside...)
		return err
	})
	return v, err
}

// either checks an export, or the folder of one run.
func (v *Verified) either(path string, trust receipt.Trust) error {
	if isExport(path) {
		_, err := v.folder(path, trust)
		return err
	}
	if !Holds(path) {
		err := fmt.Errorf("cannot verify %s: it is neither an export nor the folder of a run", path)
		return hint.With(err, nameAnExport)
	}
	dir := statedir.Run(path)
	f, _ := runlog.Read(dir)
	live := f.Ended == nil && f.Keeper.Alive()
	if live && !has(dir.BootReceipt()) {
		return errors.New("cannot verify a run that has no receipt yet: " +
			"it has not booted, or is ungoverned and has not ended")
	}
	return v.run(dir, trust, live)
}

func (v *Verified) run(dir statedir.Run, trust receipt.Trust, live bool) error {
	checked, err := receipt.Verify(dir, trust, live)
	if err == nil {
		v.Runs = append(v.Runs, checked)
		v.Key = cmp.Or(v.Key, checked.Key)
	}
	return err
}

// folder checks the runs before the list of files, since a run can tell more exactly what is wrong with it.
func (v *Verified) folder(path string, trust receipt.Trust) (m manifest, err error) {
	at := filepath.Join(path, manifestFile)
	if err := cmp.Or(receipt.Open(at, &m), trust.Check(at, m.Seal)); err != nil {
		return m, err
	}
	if m.Kind != manifestKind {
		return m, &evidence.Fault{Damage: evidence.Altered, Path: at, Why: "it is not a manifest"}
	}
	v.Key = m.PublicKey
	for _, l := range m.Runs {
		dir := filepath.Join(path, l.path())
		if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
			return m, &evidence.Fault{Damage: evidence.Removed, Path: dir, Why: "the whole run is missing"}
		}
		if err := v.run(statedir.Run(dir), trust, l.Live); err != nil {
			return m, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Files)) {
		if err := receipt.CheckFile(filepath.Join(path, filepath.Join("/", name)), m.Files[name]); err != nil {
			return m, err
		}
	}
	var added error
	err = nolink.Walk(path, maxEntries, func(found string, e fs.DirEntry) bool {
		name, _ := filepath.Rel(path, found)
		switch _, signed := m.Files[name]; {
		case !signed && name == e.Name() && !slices.Contains(owned, name):
			v.Unsigned = append(v.Unsigned, name)
			return false
		case !signed && isLitter(found, e):
			v.Unsigned = append(v.Unsigned, name)
		case !signed && !e.IsDir() && name != manifestFile && added == nil:
			added = &evidence.Fault{Damage: evidence.Added, Path: found, Why: "the manifest does not list it"}
		}
		return true
	})
	return m, cmp.Or(added, err)
}
