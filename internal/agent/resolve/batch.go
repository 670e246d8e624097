package resolve

import (
	"cmp"
	"path/filepath"
	"reflect"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// A Batch captures many Specs that are launched all or none. It resolves only the first of those new agents with clones
// that differ in nothing but their names and prompts. It is safe for concurrent use.
type Batch struct {
	State statedir.Dir

	// firsts has a *firstOfKind for each kind of Spec.
	firsts sync.Map
}

type firstOfKind struct {
	kind Spec
	once sync.Once

	captured Captured
	secrets  spec.Secrets
	err      error
}

// Capture gives what [Capture] would, but that only the first of a kind asks for consent.
func (b *Batch) Capture(s Spec) (Captured, spec.Secrets, error) {
	isNew := spec.CheckName(s.Name) == nil && !fspath.MayExist(string(b.State.Agent(s.Name)))
	if !isNew || !s.Clone || s.Origin.Team != "" || s.LentHub != "" {
		return Capture(s, b.State)
	}
	kind := s
	kind.Name, kind.Prompt = "", ""
	stored, _ := b.firsts.LoadOrStore(spec.Canonical(kind), &firstOfKind{kind: kind})
	first := stored.(*firstOfKind)
	if !reflect.DeepEqual(first.kind, kind) { // JSON leaves some fields out
		return Capture(s, b.State)
	}
	isFirst := false
	first.once.Do(func() {
		isFirst = true
		first.captured, first.secrets, first.err = Capture(s, b.State)
	})
	switch {
	case isFirst:
		return first.captured, first.secrets, first.err
	case first.err != nil: // the cause may be its prompt
		return Capture(s, b.State)
	}
	return b.renamed(first, s)
}

// renamed returns the settings of the first of a kind, for another agent of that kind.
func (b *Batch) renamed(first *firstOfKind, s Spec) (Captured, spec.Secrets, error) {
	c := capture{spec: s}
	folder := statedir.Dir(fspath.Real(string(b.State))).Agent(s.Name).Clone()
	c.Resolved, c.secrets = first.captured.WithCloneAt(folder, first.secrets)
	c.Name, c.Clone.Branch = s.Name, spec.BranchPrefix+s.Name
	c.Seat.Role = cmp.Or(s.Seat.Role, spec.DefaultRole(s.Name))
	c.Sources.Budget = filepath.Join(cmp.Or(c.Identity, b.State.Agent(s.Name).Identity()), policies.BudgetFile)
	c.spec.MCP = nil // it has them already
	if err := c.findHarness(); err != nil {
		return Captured{}, spec.Secrets{}, err
	}
	// A file that belay writes for the agent may hold a path in the clone, which cannot be moved.
	firstsFolder := filepath.Dir(first.captured.Clone.Folder()) + "/"
	if strings.Contains(spec.Canonical([]any{c.Resolved, c.secrets}), strings.Trim(spec.Canonical(firstsFolder), `"`)) {
		return Capture(s, b.State)
	}
	return Captured{Resolved: c.Resolved}, c.secrets, nil
}
