package costs

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// An Entry is what one call cost, or what an agent reported at the end of one turn.
type Entry struct {
	Time    time.Time `json:"time"`
	Agent   string    `json:"agent"`
	RunID   string    `json:"run_id"`
	Team    string    `json:"team,omitempty"`
	Manager string    `json:"manager,omitempty"`
	Charges run.Spend `json:"charges"`
}

// A Book is the folder of entries.
type Book string

// Of returns the Book of a state directory.
func Of(dir statedir.Dir) Book { return Book(filepath.Join(string(dir), "costs")) }

// Add enters what a run has just spent.
func (b Book) Add(f run.Facts, charges run.Spend) error {
	return b.append(Entry{
		Time: time.Now().UTC(), Agent: f.Name, RunID: f.RunID, Team: f.Team, Manager: f.Manager, Charges: charges,
	})
}

func fileName(t time.Time) string { return t.UTC().Format(time.DateOnly) + ".jsonl" }

func (b Book) append(e Entry) error {
	line, err := json.Marshal(e)
	if err := errors.Join(err, os.MkdirAll(string(b), 0o700)); err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(string(b), fileName(e.Time)), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// One write keeps keepers apart. The break comes first, so that a line that a full disk cut spoils no other.
	_, err = f.Write(append([]byte{'\n'}, line...))
	return errors.Join(err, f.Close())
}

// Read passes on the entries from a time on. It passes over a line that was cut.
func (b Book) Read(since time.Time, each func(Entry)) error {
	files, err := os.ReadDir(string(b))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".jsonl" || file.Name() < fileName(since) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(string(b), file.Name()))
		if err != nil {
			return err
		}
		for line := range bytes.Lines(data) {
			var e Entry
			if json.Unmarshal(line, &e) == nil && !e.Time.Before(since) {
				each(e)
			}
		}
	}
	return nil
}
