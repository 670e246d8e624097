package queue

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
)

const journalVersion = 1

// A change is one line of the journal, and so happens wholly or not at all.
type change struct {
	Version  int       `json:"v"`
	Settings *settings `json:"settings,omitempty"`
	// Remove is applied before Put.
	Remove []string `json:"remove,omitempty"`
	Put    []record `json:"put,omitempty"`
}

// A journal is a file of changes. It does not exist until the first one.
type journal struct {
	path string
	// size is the length of its whole lines. What follows them is the rest of a write that failed.
	size int64
	// entries counts the records in it, including those that later ones replace.
	entries int
}

// read calls apply with each change.
func (j *journal) read(apply func(change)) error {
	data, err := os.ReadFile(j.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // a kill cut the write short, so nobody was told of this change
		}
		var c change
		if err := json.Unmarshal(line, &c); err != nil {
			err = fmt.Errorf("line %d of %s is damaged: %w", number, j.path, err)
			return hint.With(err, "mend that line, or move the file away to start an empty queue; then run belay shutdown")
		}
		if c.Version != journalVersion {
			return fmt.Errorf("%s has version %d, and this belay reads %d", j.path, c.Version, journalVersion)
		}
		apply(c)
		j.count(c, line)
	}
	return nil
}

func (j *journal) count(c change, line []byte) {
	j.size += int64(len(line))
	j.entries += max(len(c.Put), 1)
}

func encode(c change) ([]byte, error) {
	c.Version = journalVersion
	line, err := json.Marshal(c)
	return append(line, '\n'), err
}

// append returns once the change would survive a loss of power.
func (j *journal) append(c change) error {
	if j.size == 0 {
		return j.replace(c)
	}
	line, err := encode(c)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(j.size); err != nil {
		return err
	}
	if _, err = file.Write(line); err == nil {
		err = file.Sync()
	}
	if err != nil {
		return errors.Join(err, file.Truncate(j.size))
	}
	j.count(c, line)
	return nil
}

// replace makes a change the only one.
func (j *journal) replace(c change) error {
	line, err := encode(c)
	if err != nil {
		return err
	}
	if err := atomicfile.WriteDurably(j.path, line); err != nil {
		return err
	}
	j.size, j.entries = 0, 0
	j.count(c, line)
	return nil
}
