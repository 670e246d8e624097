package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
)

// ErrPlanted is the cause of refusing a link or a pipe.
var ErrPlanted = errors.New("an agent could have made it")

// follow returns the real name of a path, which need not exist, and the links on the way to it.
// It resolves ".." as the kernel does, after the link before it.
func follow(path string) (real string, links map[string]string, err error) {
	if !filepath.IsAbs(path) {
		here, err := syscall.Getwd()
		if err != nil {
			return "", nil, err
		}
		path = here + "/" + path
	}
	links = map[string]string{}
	real, err = fspath.Resolve(path, links)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return real, links, cause(err)
}

// cause strips the operation and the path from an error, since callers word those themselves.
func cause(err error) error {
	if wrapped, ok := errors.AsType[*fs.PathError](err); ok {
		return wrapped.Err
	}
	return err
}

func (l Ledger) refusePlanted(links map[string]string) error {
	if len(links) == 0 {
		return nil
	}
	for _, link := range slices.Sorted(maps.Keys(links)) {
		if l.Changed(link) {
			err := fmt.Errorf("%q is a link to %.300q, and %w", link, links[link], ErrPlanted)
			return hint.With(err, "remove the link, or name the path that you mean")
		}
	}
	return nil
}

// Check refuses a path that leads through a link which an agent could have made.
// Any other fault in the path is left for whoever uses it to find.
func (l Ledger) Check(path string) error {
	_, links, _ := follow(path)
	return l.refusePlanted(links)
}

// Resolve returns the real name of a path, which need not exist. It refuses what Check refuses.
func (l Ledger) Resolve(path string) (string, error) {
	real, links, err := follow(path)
	if planted := l.refusePlanted(links); planted != nil {
		return "", planted
	}
	return real, err
}

// descriptorIn returns the kernel's own link to an open file, to which /dev/stdout and /dev/fd/N lead, or "".
// Its target need not be a path.
func descriptorIn(links map[string]string) string {
	for link := range links {
		if found, _ := filepath.Match("/proc/*/fd/*", link); found {
			return link
		}
	}
	return ""
}

// IsDescriptor reports whether a path stands for a file that the caller has open, as /dev/stdin does.
func IsDescriptor(path string) bool {
	_, links, _ := follow(path)
	return descriptorIn(links) != ""
}

// pipePatience is how long a named pipe may take to get a program at its other end.
const pipePatience = 3 * time.Second

// OpenFile is os.OpenFile for a path that a user named. It follows no link and opens no pipe that
// an agent could have made, even one made during the call. Its error does not repeat the path.
func (l Ledger) OpenFile(path string, flag int, perm fs.FileMode) (*os.File, error) {
	real, links, err := follow(path)
	if planted := l.refusePlanted(links); planted != nil {
		return nil, planted
	}
	if link := descriptorIn(links); link != "" {
		f, err := os.OpenFile(link, flag|syscall.O_NOCTTY, perm)
		return f, cause(err)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Lstat(real); err != nil || info.Mode()&fs.ModeNamedPipe == 0 {
		return l.openReal(real, flag|syscall.O_NONBLOCK, perm)
	}
	if l.Changed(real) {
		return nil, hint.With(fmt.Errorf("it is a named pipe, and %w", ErrPlanted), "remove it, or name another file")
	}
	return l.openPipe(real, flag)
}

// openReal opens a path that had no link in it a moment ago. Only a live agent could have added one since. The
// system call that guards against that is used only if there is such an agent, because belay's own sandbox
// refuses it.
func (l Ledger) openReal(path string, flag int, perm fs.FileMode) (*os.File, error) {
	open := os.OpenFile
	if l.Writable(path) {
		open = nolink.OpenFile
	}
	f, err := open(path, flag|syscall.O_NOCTTY, perm)
	return f, cause(err)
}

func (l Ledger) openPipe(path string, flag int) (*os.File, error) {
	type result struct {
		file *os.File
		err  error
	}
	opened := make(chan result, 1)
	go func() {
		f, err := l.openReal(path, flag&^os.O_CREATE, 0)
		opened <- result{f, err}
	}()
	select {
	case r := <-opened:
		return r.file, r.err
	case <-time.After(pipePatience):
	}
	// Opening both ends releases the call above.
	if both, err := l.openReal(path, os.O_RDWR|syscall.O_NONBLOCK, 0); err == nil {
		go func() {
			defer both.Close()
			if r := <-opened; r.err == nil {
				_ = r.file.Close()
			}
		}()
	}
	err := errors.New("it is a named pipe with no program at its other end")
	return nil, hint.With(err, "start that program first, or name a regular file")
}

// WriteFile is os.WriteFile with the checks that OpenFile makes.
func (l Ledger) WriteFile(path string, data []byte, perm fs.FileMode) error {
	f, err := l.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err == nil {
		_, err = f.Write(data)
		err = cause(errors.Join(err, f.Close()))
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}
