package hubproxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/olimpyx"
)

// The limits bound what an agent can write outside its sandbox.
const (
	maxPersona   = 32 << 10
	maxRevisions = 200
)

// PersonaParams name an action: show, history, save or rollback.
type PersonaParams struct {
	Action   string          `json:"action"`
	Persona  json.RawMessage `json:"persona,omitempty"`
	Reason   string          `json:"reason,omitempty"`
	Revision string          `json:"revision,omitempty"`
}

// A revision is a persona's file, as Olimpyx's own client writes it.
type revision struct {
	Revision  string          `json:"revision"`
	Ordinal   int             `json:"ordinal"`
	Parent    *string         `json:"parent_revision"`
	CreatedAt string          `json:"created_at"`
	Reason    string          `json:"reason"`
	Persona   json.RawMessage `json:"persona"`
}

type restored struct {
	revision
	Reverted        []string `json:"reverted_persona_revisions"`
	TargetCreatedAt string   `json:"target_created_at"`
}

// personas stores a persona and its revisions. Its value is the path of the participant home.
type personas string

func (p personas) file() string { return filepath.Join(string(p), "persona.json") }
func (p personas) dir() string  { return filepath.Join(string(p), "persona-revisions") }

func (s *Server) persona(_ context.Context, params PersonaParams) (result any, _ settle, err error) {
	p := personas(s.Home)
	switch params.Action {
	case "show":
		result, err = p.current()
	case "history":
		result, err = p.history()
	case "save", "rollback":
		if err := scan(params.Persona, params.Reason); err != nil {
			return nil, nil, err
		}
		err = flock.With(p.file()+".lock", func() (err error) {
			if params.Action == "save" {
				result, err = p.save(params.Persona, cmp.Or(params.Reason, "agent edit"))
			} else {
				result, err = p.rollBack(params.Revision)
			}
			return err
		})
	default:
		err = errors.New("a persona's actions are show, history, save and rollback")
	}
	return result, nil, err
}

// current returns nil if there is no persona.
func (p personas) current() (r *revision, err error) {
	err = atomicfile.ReadJSON(p.file(), &r)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return r, err
}

func (p personas) history() ([]revision, error) {
	all := []revision{}
	entries, err := os.ReadDir(p.dir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".json") {
			all = append(all, revision{})
			if err := atomicfile.ReadJSON(filepath.Join(p.dir(), e.Name()), &all[len(all)-1]); err != nil {
				return nil, err
			}
		}
	}
	slices.SortStableFunc(all, func(a, b revision) int { return a.Ordinal - b.Ordinal })
	return all, nil
}

func (p personas) save(persona json.RawMessage, reason string) (revision, error) {
	entries, _ := os.ReadDir(p.dir()) // if the folder is unusable, the write below fails
	current, err := p.current()
	switch {
	case err != nil:
		return revision{}, err
	case len(persona) == 0 || persona[0] != '{' || len(persona)+len(reason) > maxPersona:
		return revision{}, fmt.Errorf("a persona is a JSON object of at most %d bytes", maxPersona)
	case len(entries) >= maxRevisions:
		return revision{}, hint.With(fmt.Errorf("the persona has %d revisions, which is the most", maxRevisions),
			"the owner can delete old ones")
	}
	now := time.Now()
	r := revision{
		Revision:  fmt.Sprint(now.UnixMilli(), "-", uuid.NewString()),
		Ordinal:   1,
		CreatedAt: olimpyx.Time(now),
		Reason:    reason,
		Persona:   persona,
	}
	if current != nil {
		r.Ordinal, r.Parent = current.Ordinal+1, &current.Revision
	}
	if err := os.MkdirAll(p.dir(), 0o700); err != nil {
		return r, err
	}
	if err := atomicfile.WriteJSON(filepath.Join(p.dir(), r.Revision+".json"), r); err != nil {
		return r, err
	}
	return r, atomicfile.WriteJSON(p.file(), r)
}

// rollBack saves an old revision's persona as a new revision.
func (p personas) rollBack(id string) (r restored, err error) {
	all, err := p.history()
	i := slices.IndexFunc(all, func(r revision) bool { return r.Revision == id })
	if err != nil || i < 0 {
		return r, cmp.Or(err, hint.With(errors.New("the persona has no such revision"), "persona history lists them"))
	}
	r.Reverted = []string{}
	r.TargetCreatedAt = all[i].CreatedAt
	for _, later := range all[i+1:] {
		r.Reverted = append(r.Reverted, later.Revision)
	}
	r.revision, err = p.save(all[i].Persona, "rollback to "+id)
	return r, err
}
