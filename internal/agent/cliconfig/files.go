package cliconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"unicode/utf8"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/spec"
)

// size counts files and their bytes.
type size struct{ files, bytes int64 }

func (s size) plus(other size) size { return size{s.files + other.files, s.bytes + other.bytes} }

func (s size) exceeds(limit size) bool { return s.files > limit.files || s.bytes > limit.bytes }

// What is copied at a launch: of one item, such as a skill, and in all. A larger item is shared instead.
var (
	itemLimit  = size{files: 500, bytes: 8 << 20}
	totalLimit = size{files: 5000, bytes: 64 << 20}
)

// maxScanned is the largest file that is searched for credentials.
const maxScanned = 256 << 10

var errTooLarge = errors.New("it is too large to copy")

// takeListed takes a file or folder that the profile lists. Each entry of a folder is an item of its own.
func (r *reader) takeListed(inside string, instructions bool) {
	path := r.onHost(inside)
	if !fspath.Exists(path) {
		return
	}
	real, info, ok := r.locate(path)
	if !ok {
		return
	}
	if !info.IsDir() {
		if r.takeItem(path, inside, instructions) {
			r.found.Carried = append(r.found.Carried, r.name(path))
		}
		return
	}
	count := 0
	for _, entry := range r.list(path, real) {
		if r.takeItem(filepath.Join(path, entry.Name()), filepath.Join(inside, entry.Name()), instructions) {
			count++
		}
	}
	if count > 0 {
		r.found.Carried = append(r.found.Carried, fmt.Sprintf("%s (%d)", r.name(path), count))
	}
}

// An item is a file or folder that comes along whole, or not at all.
type item struct {
	files []harness.UserFile
	size  size
}

func (r *reader) takeItem(path, inside string, instructions bool) bool {
	var it item
	if err := r.collect(&it, path, inside, nil); err != nil {
		return r.share(path, inside)
	}
	r.total = r.total.plus(it.size)
	for _, f := range it.files {
		if instructions {
			r.takeInstructions(r.onHost(f.Path), f, 0)
		} else {
			r.takeFile(f)
		}
	}
	return len(it.files) > 0
}

// takeFile adds a file. If that is a text with a credential in it, the agent gets the rest of the text.
func (r *reader) takeFile(f harness.UserFile) {
	data, err := nolink.Read(f.Source, maxScanned)
	if text := string(data); err == nil && utf8.ValidString(text) && redact.MayHoldToken(text) {
		f.Source, f.Text = "", r.withoutCredentials(r.onHost(f.Path), text)
	}
	r.add(f)
}

func (r *reader) withoutCredentials(path, text string) string {
	clean := redact.Tokens(redact.PrivateKeys(text))
	if clean != text {
		r.leave("a credential in "+r.name(path), secretReason, "")
	}
	return clean
}

func (r *reader) add(f harness.UserFile) {
	if !r.taken[f.Path] {
		r.taken[f.Path] = true
		r.config.Files = append(r.config.Files, f)
	}
}

// collect adds the files at a path to an item. above are the real folders on the way, to which a link may lead back.
func (r *reader) collect(it *item, path, inside string, above []string) error {
	if r.taken[inside] {
		return nil
	}
	real, info, ok := r.locate(path)
	if !ok || slices.Contains(above, real) {
		return nil
	}
	it.size.files++
	if info.Mode().IsRegular() {
		it.size.bytes += info.Size()
		it.files = append(it.files, harness.UserFile{Path: inside, Source: real, Executable: info.Mode()&0o100 != 0})
	}
	if it.size.exceeds(itemLimit) || r.total.plus(it.size).exceeds(totalLimit) {
		return errTooLarge
	}
	if !info.IsDir() {
		return nil
	}
	for _, entry := range r.list(path, real) {
		name := entry.Name()
		if err := r.collect(it, filepath.Join(path, name), filepath.Join(inside, name), append(above, real)); err != nil {
			return err
		}
	}
	return nil
}

// list returns a folder's entries, without those that tools keep for themselves.
func (r *reader) list(path, real string) []fs.DirEntry {
	entries, err := os.ReadDir(real)
	if err != nil {
		r.leave(r.name(path), cause(err), "")
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		return slices.Contains([]string{".git", ".DS_Store", "__pycache__"}, e.Name())
	})
}

// locate follows the user's own links. If the path may not come along, it notes why and reports false.
func (r *reader) locate(path string) (real string, info fs.FileInfo, ok bool) {
	real, err := r.ledger.Resolve(path)
	if err == nil {
		info, err = os.Lstat(real)
	}
	switch {
	case err != nil:
		r.leave(r.name(path), cause(err), "")
	case r.agent != nil && (r.agent.View.HiddenBy(path) != "" || r.agent.View.HiddenBy(real) != ""):
		r.leave(r.name(path), spec.Hidden, "")
	case isSecretFile(path) || r.isPrivate(real):
		r.leave(r.name(path), "it may hold secrets", "")
	default:
		return real, info, true
	}
	return "", nil, false
}

// isPrivate reports whether a real path is, or holds, something that never comes along.
func (r *reader) isPrivate(real string) bool {
	holds := func(path string) bool { return fspath.Within(path, real) }
	return isSecretFile(real) || inSecretFolder(real) || fspath.Within(real, r.state) || fspath.Within(real, "/proc") ||
		slices.ContainsFunc(r.private, holds)
}

// share links a folder into the agent's home, if the agent may read it where it is.
func (r *reader) share(path, inside string) bool {
	real, _, ok := r.locate(path)
	if !ok {
		return false
	}
	if r.agent == nil && !holdsSecretFile(real) {
		addNew(&r.found.Paths, r.name(path))
	} else if r.agent == nil || !r.agent.View.Exposes(real) {
		r.leave(r.name(path), errTooLarge.Error(), r.readFix(path))
		return false
	}
	r.add(harness.UserFile{Path: inside, Source: real, Link: true})
	return true
}

func (r *reader) readFix(path string) string {
	return fmt.Sprintf("add %q to read under [sandbox]", r.name(path))
}

// cause words an error without its operation and path.
func cause(err error) string {
	if wrapped, ok := errors.AsType[*fs.PathError](err); ok {
		err = wrapped.Err
	}
	return "it cannot be read: " + err.Error()
}
