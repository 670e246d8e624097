package receipt

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/spec"
)

// These bound the artifacts that are kept of one run, and the files that are looked at for one pattern.
const (
	maxArtifacts     = 1000
	maxArtifactBytes = 256 << 20
	maxLooked        = 200_000
)

type collector struct {
	view spec.View
	into string
	room int64
	seen map[string]bool
	all  []evidence.Artifact
}

// collect copies the files that match, and all below a directory that does, but
// only those that the agent itself could read.
func collect(ctx context.Context, v spec.View, patterns []string, into string) []evidence.Artifact {
	c := collector{view: v, into: into, room: maxArtifactBytes, seen: map[string]bool{}, all: []evidence.Artifact{}}
	for _, pattern := range patterns {
		var matched, over bool
		err := nolink.Walk(v.Dir, maxLooked, func(path string, e fs.DirEntry) bool {
			name, _ := filepath.Rel(v.Dir, path)
			onTheWay, whole := match(pattern, name)
			switch {
			case !onTheWay || !v.Exposes(path):
				return false
			case len(c.all) >= maxArtifacts || ctx.Err() != nil:
				over = true
				return false
			case whole && !e.IsDir():
				matched = true
				c.take(name)
			}
			return true
		})
		switch {
		case over:
			c.all = append(c.all, evidence.Artifact{Path: pattern, Skipped: "it matches more files than are kept"})
		case err != nil:
			c.all = append(c.all, evidence.Artifact{Path: pattern, Skipped: err.Error()})
		case !matched:
			c.all = append(c.all, evidence.Artifact{Path: pattern, Skipped: "no file matches it"})
		}
	}
	return c.all
}

// markUntouched marks the artifacts that are older than the run. It goes by their change times, so it covers files
// that git ignores.
func markUntouched(all []evidence.Artifact, dir string, started time.Time) {
	for i, a := range all {
		all[i].Untouched = a.Skipped == "" && !nolink.ChangedSince(filepath.Join(dir, a.Path), started)
	}
}

// match reports whether name fits the pattern as far as both go, and whether that is all of the pattern.
func match(pattern, name string) (onTheWay, whole bool) {
	pattern = filepath.Clean(pattern)
	if pattern == "." {
		return true, true
	}
	wanted, parts := strings.Split(pattern, "/"), strings.Split(name, "/")
	for i := range min(len(wanted), len(parts)) {
		if ok, _ := filepath.Match(wanted[i], parts[i]); !ok {
			return false, false
		}
	}
	return true, len(parts) >= len(wanted)
}

func (c *collector) take(name string) {
	if c.seen[name] {
		return
	}
	c.seen[name] = true
	a := evidence.Artifact{Path: name}
	digest, err := c.keep(name)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		a.Skipped = err.Error()
	} else {
		a.SHA256, a.Size = digest.SHA256, digest.Size
		c.room -= digest.Size
	}
	c.all = append(c.all, a)
}

func (c *collector) keep(name string) (nolink.Digest, error) {
	if !utf8.ValidString(name) {
		return nolink.Digest{}, errors.New("its name is not UTF-8")
	}
	path := filepath.Join(c.into, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nolink.Digest{}, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nolink.Digest{}, err
	}
	digest, err := nolink.Copy(f, filepath.Join(c.view.Dir, name), c.room)
	err = errors.Join(err, f.Close())
	if err != nil {
		_ = os.Remove(path)
	}
	return digest, err
}
