package statedir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/hint"
)

const (
	// mark is the file that tells a state directory from a folder of the user's. It holds the layout's version.
	mark   = "belay-state"
	layout = "1"
)

// managed are the entries in which belay deletes or replaces what it does not know.
var managed = []string{"agents", "bin", "current", jobsFolder, "shutdown", "substrates"}

// Make creates the directory if need be. It makes sure that the directory is private, and belongs to belay.
func (d Dir) Make() error {
	create := d.make
	if d.Job() != "" {
		create = d.makeJob
	}
	if err := create(); err != nil {
		return hint.With(fmt.Errorf("cannot use the state directory %s: %w", d, err),
			"set BELAY_STATE to a new directory of your own")
	}
	return nil
}

func (d Dir) make() error {
	if !utf8.ValidString(string(d)) {
		return errors.New("its path is not UTF-8")
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	info, err := os.Stat(string(d))
	switch {
	case err != nil:
		return err
	case int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid():
		return errors.New("it belongs to another user")
	case info.Mode()&fs.ModeSticky != 0:
		return errors.New("it is shared with other users")
	}
	if err := d.claim(info); err != nil || info.Mode().Perm() == 0o700 {
		return err
	}
	return os.Chmod(string(d), 0o700)
}

// claim marks the directory as a state directory, unless belay could harm what is in it.
func (d Dir) claim(info fs.FileInfo) error {
	// Check the entries before the mark: another belay may be creating them, and it writes the mark first.
	var foreign error
	for _, name := range managed {
		if _, err := os.Lstat(d.join(name)); err == nil {
			foreign = fmt.Errorf("it has a %s that belay did not make", name)
		}
	}
	// A supervisor has run in it, so it has only lost its mark.
	_, noLock := os.Lstat(d.Lock())
	_, noStartLock := os.Lstat(d.StartLock())
	if noLock == nil && noStartLock == nil {
		foreign = nil
	}
	if home, err := os.Stat(os.Getenv("HOME")); err == nil && os.SameFile(home, info) {
		foreign = errors.New("it is your home directory")
	}
	text, err := os.ReadFile(d.join(mark))
	found := strings.TrimSpace(string(text))
	switch {
	case errors.Is(err, fs.ErrNotExist) && foreign != nil:
		return foreign
	case errors.Is(err, fs.ErrNotExist):
		return os.WriteFile(d.join(mark), []byte(layout+"\n"), 0o600)
	case err == nil && found != layout && found != "": // empty while it is being written
		return fmt.Errorf("its layout has version %.20s, and this belay reads %s", found, layout)
	}
	return err
}
