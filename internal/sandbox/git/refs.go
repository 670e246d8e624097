package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/scrub"
)

// This file reads and writes refs itself, since git would obey the repository's config and run its hooks.

// ErrMoved means that a ref does not hold what an update expected.
var ErrMoved = errors.New("it has moved")

// ErrNoRoom means that a new ref would lie inside another, or around one.
var ErrNoRoom = errors.New("another ref is in its way")

// CheckRef refuses what git would not take as the full name of a ref.
func CheckRef(ref string) error {
	control := func(c rune) bool { return c <= ' ' || c == 0x7f }
	bad := !strings.HasPrefix(ref, "refs/") || strings.HasSuffix(ref, ".") || strings.ContainsFunc(ref, control) ||
		strings.ContainsAny(ref, `~^:?*[\`)
	for _, part := range []string{"..", "//", "/.", ".lock/", "@{"} {
		bad = bad || strings.Contains(ref+"/", part)
	}
	if bad {
		return fmt.Errorf("%.100q cannot name a ref", ref)
	}
	return nil
}

// Ref returns what a ref such as refs/heads/main holds, or "" if there is no such ref. It follows no symbolic ref.
func (r *Repo) Ref(ref string) (string, error) {
	if err := CheckRef(ref); err != nil {
		return "", err
	}
	path := filepath.Join(r.Common, ref)
	if info, err := os.Lstat(path); err == nil && !info.IsDir() {
		loose, err := nolink.Read(path, maxText)
		name := strings.TrimSpace(string(loose))
		switch {
		case err == nil && !IsObjectName(name):
			return "", fmt.Errorf("%s is a symbolic ref, or is damaged", ref)
		case !errors.Is(err, fs.ErrNotExist): // else git has just packed it
			return name, err
		}
	}
	packed, err := r.packedRefs()
	if before, _, found := strings.Cut(packed, " "+ref+"\n"); found {
		name := before[strings.LastIndexByte(before, '\n')+1:]
		return name, checkObjectNames(name)
	}
	return "", err
}

func (r *Repo) packedRefs() (string, error) {
	packed, err := nolink.Read(r.Common+"/packed-refs", maxPackedRefs)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(packed), err
}

// InUse reports whether any work tree of the repository is on a branch, or is rebasing it.
func (r *Repo) InUse(ref string) bool { return r.inUse(ref) }

// A RefUpdate moves a ref from Old to New. With no Old it makes the ref, and with no New it deletes it.
type RefUpdate struct {
	Ref, Old, New string
	// Message and Who go in the reflog.
	Message string
	Who     Identity
}

// UpdateRef moves a ref under git's own lock, or returns [ErrMoved]. The reflogs of the ref and of each HEAD that is
// on it get a line. No work tree or index changes. A kill leaves the old value or the new, and perhaps a lock file
// that [Repo.ClearStaleLocks] or the next update removes.
func (r *Repo) UpdateRef(ctx context.Context, u RefUpdate) error {
	err := CheckRef(u.Ref)
	if err == nil && u.New != "" {
		err = checkObjectNames(u.New)
	}
	if err == nil {
		err = r.withLocks(ctx, func(l locker) error { return r.updateRef(ctx, l, u) })
	}
	if err != nil {
		return fmt.Errorf("cannot update %s: %w", u.Ref, err)
	}
	return nil
}

func (r *Repo) updateRef(ctx context.Context, l locker, u RefUpdate) error {
	if err := r.Killed(); err != nil {
		return err
	}
	if u.Old == "" {
		if err := r.checkRoomFor(u.Ref); err != nil {
			return err
		}
	}
	lock, err := l.lock(ctx, u.Ref, u.New+"\n")
	if err != nil {
		return err
	}
	defer lock.release()
	switch now, err := r.Ref(u.Ref); {
	case err != nil:
		return err
	case now != u.Old:
		return ErrMoved
	case u.New == u.Old:
		return nil
	case u.New == "":
		return r.deleteRef(ctx, l, u.Ref)
	case u.Old == "":
		_ = l.root.Remove(u.Ref) // git leaves empty folders behind
		_ = l.root.Remove("logs/" + u.Ref)
	}
	if err := r.logUpdate(u); err != nil {
		return fmt.Errorf("cannot write the reflog: %w", err)
	}
	return lock.commit()
}

func (r *Repo) checkRoomFor(ref string) error {
	packed, err := r.packedRefs()
	for text := range strings.Lines(packed) {
		_, other, _ := strings.Cut(strings.TrimSpace(text), " ")
		if other != "" && other != ref && (fspath.Within(ref, other) || fspath.Within(other, ref)) {
			return fmt.Errorf("%w: %.200q", ErrNoRoom, other)
		}
	}
	for dir := filepath.Dir(ref); dir != "refs"; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(r.Common, dir)); err == nil && !info.IsDir() {
			return fmt.Errorf("%w: %.200q", ErrNoRoom, dir)
		}
	}
	if inside, _ := listDir(filepath.Join(r.Common, ref), 1); len(inside) > 0 {
		return fmt.Errorf("%w: %.200q", ErrNoRoom, strings.TrimPrefix(inside[0], r.Common+"/"))
	}
	return err
}

// deleteRef holds the lock of the packed refs to the end, so that git cannot pack the ref meanwhile.
func (r *Repo) deleteRef(ctx context.Context, l locker, ref string) error {
	lock, err := l.lock(ctx, "packed-refs", "")
	if err != nil {
		return err
	}
	defer lock.release()
	packed, err := r.packedRefs()
	if err != nil {
		return err
	}
	if before, after, found := strings.Cut(packed, " "+ref+"\n"); found {
		if strings.HasPrefix(after, "^") {
			_, after, _ = strings.Cut(after, "\n")
		}
		const temp = "packed-refs.belay"
		if err := l.writeNew(temp, before[:strings.LastIndexByte(before, '\n')+1]+after); err != nil {
			return err
		}
		if err := l.root.Rename(temp, "packed-refs"); err != nil {
			return err
		}
	}
	for _, name := range []string{ref, "logs/" + ref} {
		if err := confined(r.Common, r.Common+"/"+name, (*os.Root).Remove); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (r *Repo) logUpdate(u RefUpdate) error {
	old := cmp.Or(u.Old, strings.Repeat("0", len(u.New)))
	line := fmt.Sprintf("%s %s %s\t%s\n", old, u.New, u.Who.line(time.Now()), scrub.Line(u.Message, 400))
	logs := []string{r.Common + "/logs/" + u.Ref}
	gitDirs, _ := listDir(r.Common+"/worktrees", maxWalk)
	for _, dir := range append(gitDirs, r.Common) {
		if readLine(dir+"/HEAD") == "ref: "+u.Ref {
			logs = append(logs, dir+"/logs/HEAD")
		}
	}
	for _, path := range logs {
		err := confined(r.Common, path, func(root *os.Root, name string) error {
			if info, err := root.Lstat(name); err == nil && !info.Mode().IsRegular() {
				return fmt.Errorf("%s is not a plain file", path)
			}
			if err := root.MkdirAll(filepath.Dir(name), 0o777); err != nil {
				return err
			}
			f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o666)
			if err != nil {
				return err
			}
			_, err = f.WriteString(line)
			return errors.Join(err, f.Close())
		})
		if err != nil {
			return err
		}
	}
	return nil
}
