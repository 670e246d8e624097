package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
)

const (
	// maxEntries bounds one walk. maxUntracked bounds the entries that git does not track at the start, and
	// maxInFolder those in one untracked folder.
	maxEntries   = 1_000_000
	maxUntracked = 50_000
	maxInFolder  = 20_000
	// maxPath leaves room for the root's path in PATH_MAX.
	maxPath    = 3000
	maxSkipped = 100
)

// crowded is why a folder that is past maxInFolder is skipped.
const crowded = "it holds over 20,000 files that git neither tracks nor ignores"

var errCrowded = errors.New(crowded)

// A walk lists the files of an area, in the order of their paths. It reads no file's content.
type walk struct {
	ctx   context.Context
	area  *area
	began time.Time
	// first means that there is no earlier snapshot. Otherwise known has its files, from the walk's place on.
	first bool
	known []file

	files   []file
	unread  []unread
	skipped []skip

	entries, untracked int
	// room is how many more entries may follow in an untracked folder. It is negative elsewhere.
	room   int
	buffer []byte
}

// An unread is a file that may differ from what is known of it.
type unread struct {
	// at is its place in the walk's files.
	at int
	// was is the file in the snapshot before. At the start it has only the ID that git has staged, if any.
	was file
	// target is the content of a link.
	target []byte
	// recent means that the file could change again and keep its stamp.
	recent bool
}

// An entry is a name in a folder. That of a folder ends in a slash, which sorts it as git does.
type entry struct {
	name string
	stat *unix.Stat_t
}

func (w *walk) run() error {
	root, err := nolink.OpenDir(w.area.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	w.began = time.Now()
	w.buffer = make([]byte, 32<<10)
	w.files = make([]file, 0, len(w.known)+64)
	w.room = -1
	fd := int(root.Fd())
	entries, err := w.list(fd)
	if err != nil {
		return fmt.Errorf("cannot list %s: %w", w.area.Root, err)
	}
	return w.visitAll(fd, w.enter(nil, "", entries), entries)
}

func (w *walk) list(fd int) ([]entry, error) {
	var names []string
	for w.entries+len(names) <= maxEntries {
		n, err := unix.ReadDirent(fd, w.buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, err
		} else if n == 0 {
			break
		}
		_, _, names = unix.ParseDirent(w.buffer[:n], -1, names)
	}
	w.entries += len(names)
	entries := make([]entry, 0, len(names))
	stats := make([]unix.Stat_t, len(names))
	for i, name := range names {
		err := unix.Fstatat(fd, name, &stats[i], unix.AT_SYMLINK_NOFOLLOW)
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return nil, err
		}
		if stats[i].Mode&unix.S_IFMT == unix.S_IFDIR {
			name += "/"
		}
		entries = append(entries, entry{name, &stats[i]})
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, nil
}

func isGit(e entry) bool { return e.name == ".git" || e.name == ".git/" }

// enter returns a folder. The first walk adds its repository and its ignore rules to the area.
func (w *walk) enter(parent *folder, prefix string, entries []entry) *folder {
	if w.first && slices.ContainsFunc(entries, isGit) {
		path := w.area.absolute(prefix)
		if c, ok := git.Locate(path); ok && c.Top == path {
			w.area.Repositories[prefix] = repository{Checkout: c, Excludes: c.Excludes()}
		}
	}
	if w.first && slices.ContainsFunc(entries, func(e entry) bool { return e.name == ".gitignore" }) {
		w.area.Ignores[prefix] = w.area.readIgnore(prefix)
	}
	return newFolder(w.area, parent, prefix)
}

func (w *walk) visitAll(fd int, in *folder, entries []entry) error {
	if w.entries > maxEntries {
		return fmt.Errorf("there are over %d files", maxEntries)
	}
	writable := spec.Under(w.area.absolute(in.prefix), w.area.Write)
	for i, e := range entries {
		path := in.prefix + e.name
		for len(w.known) > 0 && w.known[0].Path < path {
			w.known = w.known[1:]
		}
		var err error
		switch {
		case i%256 == 0 && w.ctx.Err() != nil:
			err = w.ctx.Err()
		case isGit(e), !writable && !w.area.leadsToWrite(w.area.absolute(path)):
		case strings.HasSuffix(path, "/"):
			err = w.visitFolder(fd, in, e.name, path)
		default:
			err = w.visitFile(fd, in, e, path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// count counts an entry that git does not track.
func (w *walk) count() error {
	w.untracked++
	if w.first && w.untracked > maxUntracked {
		return fmt.Errorf("there are over %d files that git neither tracks nor ignores", maxUntracked)
	}
	if w.room == 0 {
		return errCrowded
	}
	w.room--
	return nil
}

func (w *walk) visitFolder(fd int, in *folder, name, prefix string) error {
	path := strings.TrimSuffix(prefix, "/")
	if len(w.known) > 0 && strings.HasPrefix(w.known[0].Path, prefix) {
		return w.descend(fd, in, name, prefix)
	}
	switch {
	case w.area.hides(path):
		return nil
	case slices.Contains(w.area.Crowded, prefix):
		w.skip(prefix, crowded)
		return nil
	case in.tracksFolder(path), fspath.Within(w.area.Dir, w.area.absolute(path)):
		return w.descend(fd, in, name, prefix)
	case in.ignores(path, true), w.ignoredItself(prefix):
		return nil
	case !w.first && in.newlyIgnores(path):
		w.skip(prefix, "a rule that is new in this run has git ignore it")
		return nil
	case w.room >= 0:
		if err := w.count(); err != nil {
			return err
		}
		return w.descend(fd, in, name, prefix)
	}
	files, unread := len(w.files), len(w.unread)
	w.room = maxInFolder
	err := w.descend(fd, in, name, prefix)
	w.room = -1
	if errors.Is(err, errCrowded) {
		w.files, w.unread = w.files[:files], w.unread[:unread]
		w.skip(prefix, crowded)
		if w.first {
			w.area.Crowded = append(w.area.Crowded, prefix)
		}
		return nil
	}
	return err
}

// ignoredItself reports whether a folder had a .gitignore at the start that covers all of it, as caches have.
func (w *walk) ignoredItself(prefix string) bool {
	if w.first {
		if text := w.area.readIgnore(prefix); text != "" {
			w.area.Ignores[prefix] = text
		}
	}
	rules := parseRules(w.area.Ignores[prefix])
	return len(rules) == 1 && !rules[0].negated && !rules[0].onlyFolders && slices.Equal(rules[0].parts, []string{"*"})
}

func (w *walk) descend(parent int, in *folder, name, prefix string) error {
	if len(prefix) > maxPath {
		w.skip(prefix, "it is too deep")
		return nil
	}
	// With its slash, the name would be followed if it had just become a link.
	const flags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	fd, err := unix.Openat(parent, strings.TrimSuffix(name, "/"), flags, 0)
	var entries []entry
	if err == nil {
		defer unix.Close(fd)
		entries, err = w.list(fd)
	}
	if err == nil {
		return w.visitAll(fd, w.enter(in, prefix, entries), entries)
	}
	if !errors.Is(err, unix.ENOENT) {
		w.skip(prefix, "it cannot be read: "+err.Error())
		for ; len(w.known) > 0 && strings.HasPrefix(w.known[0].Path, prefix); w.known = w.known[1:] {
			w.files = append(w.files, w.known[0])
		}
	}
	return nil
}

func (w *walk) skip(prefix, why string) {
	if len(w.skipped) < maxSkipped {
		w.skipped = append(w.skipped, skip{prefix, why})
	}
}

func (w *walk) visitFile(fd int, in *folder, e entry, path string) error {
	f := file{Path: path, Mode: gitMode(e.stat), Stamp: stamp{e.stat.Size, e.stat.Ctim.Nano(), e.stat.Ino}}
	isKnown := len(w.known) > 0 && w.known[0].Path == path
	var was file
	switch {
	case f.Mode == 0:
		return nil
	case isKnown && w.known[0].Stamp == f.Stamp:
		w.files = append(w.files, w.known[0])
		return nil
	case isKnown:
		was = w.known[0]
	case w.area.hides(path):
		return nil
	default:
		staged, isTracked := in.tracked(path)
		if !isTracked {
			if in.ignores(path, false) || w.area.isStub(path, e.stat.Size) {
				return nil
			}
			if err := w.count(); err != nil {
				return err
			}
		} else if w.first && len(staged.Object) == w.area.HashSize {
			was.ID = string(staged.Object)
			if staged.Unchanged(e.stat) {
				f.ID = was.ID
				w.files = append(w.files, f)
				return nil
			}
		}
	}
	u := unread{at: len(w.files), was: was, recent: nolink.StatChangedSince(e.stat, w.began)}
	if f.Mode == linkMode {
		n, _ := unix.Readlinkat(fd, e.name, w.buffer)
		u.target = slices.Clone(w.buffer[:max(n, 0)])
	}
	w.unread = append(w.unread, u)
	w.files = append(w.files, f)
	return nil
}

// gitMode returns 0 for what git cannot hold, such as a socket.
func gitMode(st *unix.Stat_t) uint32 {
	switch {
	case st.Mode&unix.S_IFMT == unix.S_IFLNK:
		return linkMode
	case st.Mode&unix.S_IFMT != unix.S_IFREG:
		return 0
	case st.Mode&0o100 != 0:
		return executableMode
	}
	return plainMode
}
