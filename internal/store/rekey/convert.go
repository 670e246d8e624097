package rekey

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

// A Result says what a conversion did. The conversion is complete if nothing was in use or failed.
type Result struct {
	// Key is the file of the key for new records, or empty if they are plain.
	Key       string `json:"key_file"`
	Rewritten int    `json:"rewritten"`
	Unchanged int    `json:"unchanged"`
	// Damaged counts lines of recordings that could not be decrypted, and were kept as they are.
	Damaged int `json:"damaged_lines"`
	// InUse holds NAME/GENERATION for each run that was left alone.
	InUse  []string `json:"in_use"`
	Failed []string `json:"failed"`
}

// Migrate encrypts what is plain, with the key that the environment names or that is in use.
func Migrate(dir statedir.Dir) (Result, error) {
	if err := Adopt(dir); err != nil {
		return Result{}, err
	}
	return convert(dir, func(s *crypt.Settings) error {
		if s.Current.ID == "" {
			return hint.With(errors.New("there is no key to encrypt with"),
				"make one with belay store keygen FILE, and name it in %s", crypt.Variable)
		}
		return nil
	})
}

// Rekey puts everything under another key.
func Rekey(dir statedir.Dir, key *crypt.Key) (Result, error) {
	// When the command is repeated, the environment may name either key.
	if s, err := dir.Keyring().Settings(); err == nil && s.Current.ID != key.ID {
		if err := Adopt(dir); err != nil {
			return Result{}, err
		}
	}
	return convert(dir, func(s *crypt.Settings) error { return use(dir, s, key) })
}

// Decrypt makes everything plain, and turns encryption off.
func Decrypt(dir statedir.Dir) (Result, error) {
	if err := Adopt(dir); err != nil {
		return Result{}, err
	}
	return convert(dir, func(s *crypt.Settings) error { return use(dir, s, nil) })
}

// conversion is one pass over all the runs, which rewrites their files.
type conversion struct {
	Result
	// chosen is the key of new records, as the settings name it.
	chosen crypt.Ref
	reader *crypt.Reader
	writer crypt.Writer
}

func convert(dir statedir.Dir, choose func(*crypt.Settings) error) (Result, error) {
	if err := dir.Make(); err != nil {
		return Result{}, err
	}
	lock, err := flock.Try(dir.StoreLock())
	if errors.Is(err, flock.ErrHeld) {
		err = errors.New("another belay store command is running")
	}
	if err != nil {
		return Result{}, err
	}
	defer lock.Close()
	c := conversion{Result: Result{InUse: []string{}, Failed: []string{}}}
	if err := change(dir, func(s *crypt.Settings) error { return c.prepare(s, choose) }); err != nil {
		return Result{}, err
	}
	agents, err := dir.Agents()
	discarded, failed := dir.DiscardedAgents()
	err = errors.Join(err, failed)
	for _, a := range append(agents, discarded...) {
		runs, failed := a.Runs()
		err = errors.Join(err, failed)
		for _, r := range runs {
			c.run(r)
		}
	}
	if err != nil || len(c.InUse)+len(c.Failed) > 0 {
		return c.Result, err
	}
	return c.Result, change(dir, func(s *crypt.Settings) error {
		if s.Current.ID != c.chosen.ID {
			return fmt.Errorf("an agent was started with %s meanwhile, and encryption is on again", crypt.Variable)
		}
		s.Retiring = nil
		return nil
	})
}

// prepare reads every key before the settings change, so that a missing one changes nothing.
func (c *conversion) prepare(s *crypt.Settings, choose func(*crypt.Settings) error) error {
	if err := choose(s); err != nil {
		return err
	}
	var keys []*crypt.Key
	for _, ref := range s.All() {
		key, err := ref.Load()
		if err != nil {
			return err
		}
		keys = append(keys, key)
		if ref == s.Current {
			c.writer.Key = key
		}
	}
	c.chosen = s.Current
	c.Key = s.Current.File
	c.reader = crypt.NewReader(keys...)
	return nil
}

// run converts one run's files while it holds the run's lock. Whoever takes the lock later reads the new
// settings.
func (c *conversion) run(r statedir.Run) {
	lock, err := flock.Try(r.Lock())
	if errors.Is(err, flock.ErrHeld) {
		c.InUse = append(c.InUse, fmt.Sprintf("%s/%d", r.Agent().Name(), r.Generation()))
		return
	} else if c.fail(err) {
		return
	}
	defer lock.Close()
	segments, err := trace.Segments(string(r))
	c.fail(err)
	for _, s := range segments {
		c.fail(c.file(s.Path, false))
	}
	for _, path := range r.SnapshotFiles() {
		c.fail(c.file(path, false))
	}
	for _, path := range append(recording.Parts(r.Recording()), r.Screen()) {
		c.fail(c.file(path, true))
	}
}

// fail reports whether there is an error. It records the error, unless the file has just been pruned.
func (c *conversion) fail(err error) bool {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.Failed = append(c.Failed, strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	return err != nil
}

var errSame = errors.New("nothing would change")

// file converts one file. It keeps the modification time, which pruning goes by. lenient allows damaged lines.
func (c *conversion) file(path string, lenient bool) error {
	old, err := os.Open(path)
	if err != nil {
		return err
	}
	defer old.Close()
	info, err := old.Stat()
	if err == nil {
		err = atomicfile.Sweep(path) // a killed decrypt-all may have left plain text
	}
	if err != nil {
		return err
	}
	err = atomicfile.Replace(path, func(f *os.File) error {
		if err := c.lines(f, old, lenient); err != nil {
			return err
		}
		return os.Chtimes(f.Name(), info.ModTime(), info.ModTime())
	})
	switch {
	case errors.Is(err, errSame):
		c.Unchanged++
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	default:
		c.Rewritten++
	}
	return nil
}

// lines converts each line. It drops a torn last line, which no reader would use.
func (c *conversion) lines(to io.Writer, from io.Reader, lenient bool) error {
	in, out := bufio.NewReader(from), bufio.NewWriter(to)
	same := true
	for n := 1; ; n++ {
		line, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) && same && len(line) == 0 {
			return errSame
		} else if errors.Is(err, io.EOF) {
			return out.Flush()
		} else if err != nil {
			return err
		}
		plain, under, err := c.reader.Line(line)
		switch {
		case lenient && errors.Is(err, crypt.ErrDamaged):
			c.Damaged++
		case err != nil:
			return fmt.Errorf("line %d: %w", n, err)
		case under != c.writer.Key:
			line = c.writer.Line(plain)
			same = false
		}
		if _, err := out.Write(line); err != nil {
			return err
		}
	}
}
