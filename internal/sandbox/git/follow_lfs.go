package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
)

// A work tree gets its LFS files with no run of git-lfs, which would obey attributes, pointers and an .lfsconfig that
// an agent wrote.

type lfsPointer struct {
	oid  string
	size int64
}

// pointers returns those of some versions that are LFS pointers, by their objects. It leaves out one that names an
// extension, which is a program.
func (f *follower) pointers(ctx context.Context, versions []Version) (map[string]lfsPointer, error) {
	var names []string
	for _, v := range versions {
		if v.IsFile() {
			names = append(names, v.Object)
		}
	}
	all := map[string]lfsPointer{}
	err := f.repo.ReadObjects(ctx, names, maxPointer, func(i int, content []byte, _ error) {
		if match := lfsPointerText().FindStringSubmatch(string(content)); match != nil {
			if size, err := strconv.ParseInt(match[2], 10, 64); err == nil && !strings.Contains(match[0], "\next-") {
				all[names[i]] = lfsPointer{match[1], size}
			}
		}
	})
	return all, err
}

// fillLFS replaces each new pointer with its file, if the repository's store has that.
func (f *follower) fillLFS(ctx context.Context, _ Advance) error {
	if strings.Contains(f.settings.last("filter.lfs.process").value, "--skip") {
		return nil
	}
	var files []PathChange
	var versions []Version
	for _, c := range f.changes {
		if f.inLFS[c.Path] && c.New.IsFile() && fspath.Exists(f.stage()+"/"+c.Path) {
			files, versions = append(files, c), append(versions, c.New)
		}
	}
	pointers, err := f.pointers(ctx, versions)
	if err != nil || len(pointers) == 0 {
		return err
	}
	_, store := f.repo.lfsStore()
	if !f.repo.store.everWritable(store) {
		store = fspath.Real(store)
	}
	var entries strings.Builder
	for _, c := range files {
		p, ok := pointers[c.New.Object]
		if !ok {
			continue
		}
		if err := f.fill(c.Path, store, p); err != nil {
			return fmt.Errorf("cannot check the LFS file %.200q out: %w", c.Path, err)
		}
		fmt.Fprintf(&entries, "%s %s\t%s\x00", c.New.Mode, c.New.Object, c.Path)
	}
	// The index must forget the pointers' sizes, or the user's git would take the files for changed.
	_, err = f.git(ctx, f.stage(), entries.String(), "update-index", "-z", "--index-info")
	return err
}

func (f *follower) fill(path, store string, p lfsPointer) error {
	from, err := nolink.OpenRegular(filepath.Join(store, lfsName(p.oid)))
	if err != nil {
		return ignoring(err, fs.ErrNotExist)
	}
	defer from.Close()
	staged := f.stage() + "/" + path
	if info, err := os.Lstat(staged); err != nil || !info.Mode().IsRegular() {
		return errors.Join(errors.New("git has made no file there"), err)
	}
	return copyLFS(staged, from, p.oid, p.size)
}

// unknownToLFS returns those files of the work tree for which neither version is a pointer to what they hold.
func (f *follower) unknownToLFS(ctx context.Context, files []PathChange) ([]PathChange, error) {
	if !f.hasFilter("lfs") {
		return files, nil
	}
	var versions []Version
	for _, c := range files {
		versions = append(versions, c.Old, c.New)
	}
	pointers, err := f.pointers(ctx, versions)
	holds := func(path string, v Version) bool {
		p, ok := pointers[v.Object]
		if !ok {
			return false
		}
		path = f.checkout.Top + "/" + path
		if info, err := os.Lstat(path); err != nil || info.Size() != p.size {
			return false
		}
		sum, err := nolink.Sum(path, p.size)
		return err == nil && sum.SHA256 == p.oid
	}
	return slices.DeleteFunc(files, func(c PathChange) bool { return holds(c.Path, c.Old) || holds(c.Path, c.New) }), err
}
