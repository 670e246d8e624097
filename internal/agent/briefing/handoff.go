package briefing

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/skill"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/model/redact"
)

// Life is how long a handoff is kept.
const Life = 24 * time.Hour

// A Handoff is a briefing in a file. The file starts with a line for each of the first six fields.
type Handoff struct {
	ID      string    `json:"id"`
	Agent   string    `json:"agent"`
	Role    string    `json:"role"`
	Task    string    `json:"task"`
	Session string    `json:"session"`
	Time    time.Time `json:"time"`
	Path    string    `json:"path"`
	// Text is the whole file.
	Text string `json:"text,omitempty"`
}

// Handoffs is the folder that holds the handoffs. No method returns a handoff that is older than Life.
type Handoffs string

var handoffID = lazy.Regexp(`^[\w-]+\.[a-z2-7]{8}$`)

func (d Handoffs) path(id string) string { return filepath.Join(string(d), id+".txt") }

// Write stores a briefing for an agent whose name is valid. hide takes out the credentials that only the caller knows.
func (d Handoffs) Write(b Briefing, session string, hide func(string) string) (Handoff, error) {
	if _, err := d.Prune(); err != nil {
		return Handoff{}, err
	}
	b.Outside = true
	b.Nonce = ""
	id := b.Name + "." + strings.ToLower(rand.Text()[:8])
	value := func(text string) string { return scrub.Line(redact.Text(hide(text)), 1000) }
	now := time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	text := fmt.Sprintf("id: %s\nagent: %s\nrole: %s\ntask: %s\nsession: %s\ntime: %s\n\n%s\n",
		id, b.Name, value(b.Seat.Role), value(b.Seat.Task), value(session), now, redact.Text(hide(b.text())))
	err := os.MkdirAll(string(d), 0o700)
	if err == nil {
		err = atomicfile.Write(d.path(id), []byte(text))
	}
	if err != nil {
		return Handoff{}, fmt.Errorf("cannot write the handoff: %w", err)
	}
	return d.load(id)
}

// load reads a handoff. If its time line is damaged, the file's modification time is used.
func (d Handoffs) load(id string) (Handoff, error) {
	h := Handoff{ID: id, Path: d.path(id)}
	info, err := os.Stat(h.Path)
	if err == nil {
		h.Text, err = skill.ReadText(string(d), info.Name(), 4<<20)
	}
	if err != nil {
		return h, err
	}
	head, _, _ := strings.Cut(skill.Lines(h.Text), "\n\n")
	fields := map[string]string{}
	for line := range strings.Lines(head) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSpace(value)
	}
	h.Agent = fields["agent"]
	h.Role = fields["role"]
	h.Task = fields["task"]
	h.Session = fields["session"]
	h.Time, err = time.Parse(time.RFC3339, fields["time"])
	if err != nil {
		h.Time = info.ModTime().UTC()
	}
	return h, nil
}

// sweep deletes the expired handoffs, and returns the others, newest first.
func (d Handoffs) sweep() (kept, pruned []Handoff, err error) {
	kept, pruned = []Handoff{}, []Handoff{}
	entries, err := os.ReadDir(string(d))
	errs := []error{err}
	for _, e := range entries {
		id, isText := strings.CutSuffix(e.Name(), ".txt")
		if !isText || !handoffID().MatchString(id) {
			continue
		}
		h, err := d.load(id)
		h.Text = ""
		if err == nil && time.Since(h.Time) < Life {
			kept = append(kept, h)
		} else if err == nil {
			pruned = append(pruned, h)
			err = os.Remove(h.Path)
		}
		errs = append(errs, err)
	}
	slices.SortStableFunc(kept, func(a, b Handoff) int { return b.Time.Compare(a.Time) })
	errs = slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, fs.ErrNotExist) })
	return kept, pruned, errors.Join(errs...)
}

// List returns the handoffs, newest first, without their text.
func (d Handoffs) List() ([]Handoff, error) {
	kept, _, err := d.sweep()
	return kept, err
}

// Prune deletes the handoffs that are older than Life, and returns them.
func (d Handoffs) Prune() ([]Handoff, error) {
	_, pruned, err := d.sweep()
	return pruned, err
}

// Read returns the handoff with this ID, or the newest one for the agent with this name.
func (d Handoffs) Read(idOrAgent string) (Handoff, error) {
	h, err := d.find(idOrAgent)
	if err != nil {
		return h, err
	}
	return h, textfile.Check(h.Path, []byte(h.Text))
}

func (d Handoffs) find(idOrAgent string) (Handoff, error) {
	all, err := d.List()
	for _, h := range all {
		if h.ID == idOrAgent || h.Agent == idOrAgent {
			return d.load(h.ID)
		}
	}
	missing := hint.With(fmt.Errorf("there is no handoff %.64q", idOrAgent),
		"each is kept for 24 hours; belay handoff list shows them")
	return Handoff{}, errors.Join(err, missing)
}

// Forget deletes the handoff that Read would return.
func (d Handoffs) Forget(idOrAgent string) (Handoff, error) {
	h, err := d.find(idOrAgent)
	h.Text = ""
	if err == nil {
		err = os.Remove(h.Path)
	}
	return h, err
}
