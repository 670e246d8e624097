package trust

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/belay/belay/internal/atomicfile"
	"github.com/belay/belay/internal/conf"
	"github.com/belay/belay/internal/nolink"
	"github.com/belay/belay/policies"
)

// A Kind says what a Source is to a launch.
type Kind string

// The kinds. Only the first two are parsed.
const (
	// Definition is a team or recipe file.
	Definition Kind = "definition"
	Policy     Kind = "policy"
	// Opaque is any other file or link: a program, a harness profile, a bundle of certificates.
	Opaque Kind = "opaque"
)

// A Source is a file that helped to decide a launch, and what an agent could have done to it.
// It holds no text of the file, which may have secrets, and it can be sent to another host.
type Source struct {
	Path string  `json:"path"`
	Kind Kind    `json:"kind"`
	Now  Version `json:"now"`
	// Agents is the latest version that an agent could have written, or nil if there is none.
	// It differs from Now if the operator has edited the file since.
	Agents *Version `json:"agents,omitempty"`
}

// A Version is a file at one moment.
type Version struct {
	// ID differs after any change to the file.
	ID string `json:"id"`
	// Seen is when belay first read it, on the clock of the file's host.
	Seen time.Time `json:"seen"`
	// Settings are those of a Definition, and Policy is that of a Policy. A broken file has neither.
	Settings []conf.Setting   `json:"settings,omitempty"`
	Policy   *policies.Policy `json:"policy,omitempty"`
	// Broken means that a Definition has no settings that could be read.
	Broken bool `json:"broken,omitempty"`
}

// followedFolder has a record of each file that a launch has been made from.
const followedFolder = "followed"

// followed is that record. It keeps an agent's edit known after a later edit has replaced the file's times.
type followed struct {
	Path string `json:"path"`
	Kind Kind   `json:"kind"`
	// Folder is the inode of the folder that the file was last seen in.
	Folder uint64   `json:"folder"`
	Agents *Version `json:"agents,omitempty"`
}

func (l Ledger) recordOf(path string) string {
	return filepath.Join(l.Folder(followedFolder), Key(path))
}

// Read returns a regular file of a little over conf.MaxSize bytes at most, and the Source for what it returned.
// It refuses what OpenFile refuses, and its error does not repeat the path.
func (l Ledger) Read(path string, kind Kind) ([]byte, Source, error) {
	real, err := l.Resolve(path)
	if err != nil {
		return nil, Source{}, err
	}
	data, err := l.readRegular(real)
	if err != nil {
		return nil, Source{}, err
	}
	return data, l.source(real, kind, data), nil
}

// ReadDefinition is Read for a team or recipe file. kind is what errors call it.
func (l Ledger) ReadDefinition(path, kind string) (*conf.File, Source, error) {
	data, source, err := l.Read(path, Definition)
	if err != nil {
		return nil, source, fmt.Errorf("cannot read the %s file %s: %w", kind, path, err)
	}
	file, err := conf.Load(path, kind, data)
	return file, source, err
}

// Describe returns the Opaque Source for a file or a link, whose folder is real.
func (l Ledger) Describe(path string) Source { return l.source(path, Opaque, nil) }

func (l Ledger) readRegular(path string) ([]byte, error) {
	f, err := l.openReal(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, nolink.ErrSpecial
	}
	return io.ReadAll(io.LimitReader(f, conf.MaxSize+1))
}

// source looks at the file's times after data was read, so that an edit in between counts.
func (l Ledger) source(path string, kind Kind, data []byte) Source {
	s := Source{Path: path, Kind: kind, Now: versionOf(path, kind, data)}
	var record followed
	if l.dir != "" {
		_ = atomicfile.ReadJSON(l.recordOf(path), &record) // most files have none
	}
	s.Agents = record.Agents
	if l.Changed(path) || l.swapped(record) {
		s.Agents = &s.Now
	}
	return s
}

func versionOf(path string, kind Kind, data []byte) Version {
	v := Version{ID: versionID(path, kind, data), Seen: time.Now()}
	switch kind {
	case Definition:
		v.Settings = conf.Settings(path, data)
		v.Broken = len(v.Settings) == 0
	case Policy:
		if p, err := policies.Parse(path, data); err == nil {
			v.Policy = &p
		}
	}
	return v
}

// versionID also covers the text that was parsed, since a file can change twice within one tick of its clock.
func versionID(path string, kind Kind, data []byte) string {
	if kind == Opaque {
		return nolink.Stamp(path)
	}
	return fmt.Sprintf("%s-%.12x", nolink.Stamp(path), sha256.Sum256(data))
}

// swapped reports whether an agent could have put another file in a followed file's place,
// by renaming the folders above it. That leaves the file's own times as they were.
func (l Ledger) swapped(record followed) bool {
	if record.Path == "" || folderOf(record.Path) == record.Folder {
		return false
	}
	return l.anyFolderChanged(filepath.Dir(record.Path), func(times) bool { return true })
}

// folderOf returns the inode of the folder that holds a path, or zero.
func folderOf(path string) uint64 {
	t, _ := timesOf(filepath.Dir(path))
	return t.inode
}

// Follow has the ledger note, at the end of each run, what the run left in a file that Read returned.
func (l Ledger) Follow(s Source) error {
	folder := folderOf(s.Path)
	var record followed
	if atomicfile.ReadJSON(l.recordOf(s.Path), &record) == nil && record.Folder == folder {
		return nil
	}
	if err := os.MkdirAll(l.Folder(followedFolder), 0o700); err != nil {
		return err
	}
	record = followed{Path: s.Path, Kind: s.Kind, Folder: folder, Agents: s.Agents}
	return atomicfile.WriteJSON(l.recordOf(s.Path), record)
}

// noteEdits records each followed file that an agent could have changed.
func (l Ledger) noteEdits() error {
	entries, err := os.ReadDir(l.Folder(followedFolder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		var record followed
		if atomicfile.ReadJSON(filepath.Join(l.Folder(followedFolder), entry.Name()), &record) == nil {
			err = errors.Join(err, l.noteEdit(record))
		}
	}
	return err
}

func (l Ledger) noteEdit(record followed) error {
	if _, err := timesOf(record.Path); err != nil {
		_ = os.Remove(l.recordOf(record.Path)) // the file is gone, and a new one is judged by its own times
		return nil                             //nolint:nilerr // that is no fault
	}
	if !l.Changed(record.Path) && !l.swapped(record) {
		return nil
	}
	var data []byte
	if record.Kind != Opaque {
		data, _ = l.readRegular(record.Path) // a link or a pipe has no settings
	}
	if record.Agents != nil && record.Agents.ID == versionID(record.Path, record.Kind, data) {
		return nil
	}
	record.Agents = new(versionOf(record.Path, record.Kind, data))
	record.Folder = folderOf(record.Path)
	return atomicfile.WriteJSON(l.recordOf(record.Path), record)
}
