package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// A grantRecord is a claim as it was last launched. It is keyed by file, so it outlasts belay rm and needs no agent
// name.
type grantRecord struct {
	File    string        `json:"file"`
	Slot    string        `json:"slot,omitempty"`
	Sources []spec.Source `json:"sources"`
	Grants  spec.Grants   `json:"grants"`
	// PolicyFile is the one that a definition was launched with.
	PolicyFile string `json:"policy_file,omitempty"`
	// Caps are those that it was launched with.
	Caps spec.Caps `json:"caps,omitzero"`
	// Base is the user's default policy as it then was, if the grants built on it.
	Base *policies.Policy `json:"base,omitempty"`
}

// recordFolder returns the folder that holds a grantRecord for each slot of a file.
func recordFolder(dir statedir.Dir, kind claimKind, file string) string {
	return filepath.Join(trust.Of(dir).Folder("granted"), fmt.Sprint(kind, "-", trust.Key(file)))
}

func recordPath(dir statedir.Dir, kind claimKind, file, slot string) string {
	return filepath.Join(recordFolder(dir, kind, file), trust.Key(slot))
}

// Remember records that the operator has launched with these settings. The next launch is compared with them.
func (r Captured) Remember() error {
	for _, c := range r.claims.all {
		if err := r.remember(c); err != nil {
			return fmt.Errorf("cannot record what %s was granted: %w", r.Name, err)
		}
	}
	return nil
}

func (r Captured) remember(c claim) error {
	dir := r.claims.state
	ledger := trust.Of(dir)
	if err := errors.Join(dir.Make(), ledger.Upgrade()); err != nil {
		return err
	}
	m := grantRecord{File: c.file, Slot: c.slot, Grants: c.grants, Base: c.base}
	m.Grants.Seat.Instructions = ""
	m.Grants.View.HomeFiles = nil
	for _, source := range c.sources {
		if !r.claims.elsewhere || c.kind != definitionClaim {
			if err := ledger.Follow(source); err != nil {
				return err
			}
		}
		source.Agents = nil
		m.Sources = append(m.Sources, source)
	}
	if c.kind == definitionClaim {
		m.PolicyFile = r.Sources.Policy
		m.Caps = r.Sources.Caps
	}
	folder := recordFolder(dir, c.kind, c.file)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if c.kind == definitionClaim && len(r.claims.teammates) > 0 {
		forgetAllBut(folder, r.claims.teammates)
	}
	return atomicfile.WriteJSON(recordPath(dir, c.kind, c.file, c.slot), m)
}

// forgetAllBut drops the agents that have left a team file, so that putting one back is growth.
func forgetAllBut(folder string, names []string) {
	kept := map[string]bool{}
	for _, name := range names {
		kept[trust.Key(name)] = true
	}
	for _, name := range slotFiles(folder) {
		if !kept[name] {
			_ = os.Remove(filepath.Join(folder, name)) // a teammate may have been faster
		}
	}
}

func slotFiles(folder string) (names []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Name()[0] != '.' { // a write that is under way
			names = append(names, entry.Name())
		}
	}
	return names
}

// RememberPolicy records a run's current policy after an edit that was tighter, or that the operator accepted.
// If an agent undoes the operator's tighter edit, the next launch then needs consent too.
func RememberPolicy(r spec.Resolved, dir statedir.Dir, inForce policies.Policy) error {
	if r.Sources.Policy == "" || r.Sources.Capped {
		return nil
	}
	path := recordPath(dir, policyClaim, fspath.Real(r.Sources.Policy), "")
	var m grantRecord
	if err := atomicfile.ReadJSON(path, &m); errors.Is(err, fs.ErrNotExist) {
		return nil // an older belay started the run, so recall reads its trace
	} else if err != nil {
		return err
	}
	m.Grants.Policy = keepExceptions(r, r.Built.Read, inForce)
	return atomicfile.WriteJSON(path, m)
}

// recall returns what a claim may be compared with: its own last launch, or else the nearest that there is.
func (r Captured) recall(c claim) []grantRecord {
	dir := r.claims.state
	var own grantRecord
	if atomicfile.ReadJSON(recordPath(dir, c.kind, c.file, c.slot), &own) == nil {
		return []grantRecord{own}
	}
	var near []grantRecord
	if c.kind == definitionClaim {
		near = r.otherSlots(c)
	}
	if len(near) == 0 {
		near = r.earlierRuns(c)
	}
	// On another host, a first launch has no folder to be compared with. Naming that host needed consent already.
	if len(near) == 0 && len(c.sources) > 0 && (!r.claims.elsewhere || c.kind != definitionClaim) {
		near = []grantRecord{r.defaults(c)}
	}
	return near
}

func (r Captured) otherSlots(c claim) (all []grantRecord) {
	folder := recordFolder(r.claims.state, c.kind, c.file)
	for _, name := range slotFiles(folder) {
		var m grantRecord
		if atomicfile.ReadJSON(filepath.Join(folder, name), &m) != nil {
			continue
		}
		// A team is checked whole at each launch. Flags could have hidden part of a recipe from its check.
		if r.Origin.Team == "" {
			m.Sources = nil
		}
		all = append(all, m)
	}
	return all
}

// earlierRuns stands in for records that an older belay did not keep, and for those of a file that has been moved.
// It returns the last run of the agent itself, or else of each agent that came from the same file.
func (r Captured) earlierRuns(c claim) (all []grantRecord) {
	agents, _ := r.claims.state.Agents()
	for _, a := range agents {
		latest, _ := a.Latest()
		if latest == "" {
			continue
		}
		last, err := runlog.LoadRecipe(latest)
		if err != nil || !r.resembles(last, c) {
			continue
		}
		facts, _ := runlog.Read(latest) // a damaged trace still has the edits before the damage
		last.Policy = keepExceptions(last, last.Built.Read, facts.PolicyOr(last.Policy))
		m := grantRecord{Slot: last.Name, Grants: last.Grants, PolicyFile: last.Sources.Policy}
		if c.kind == fileClaim {
			m.Grants = spec.Grants{Hosts: last.Hosts, View: spec.View{Read: slices.Concat(last.View.Read, last.View.Write)}}
		}
		if last.Name == r.Name {
			return []grantRecord{m}
		}
		all = append(all, m)
	}
	return all
}

func (r Captured) resembles(last spec.Resolved, c claim) bool {
	file := cmp.Or(last.Origin.Team, last.Origin.Recipe)
	switch {
	case last.Origin.Manager != "":
		return false
	case c.kind == definitionClaim:
		return file == c.file || file != "" && last.Name == r.Name
	case c.kind == policyClaim:
		return last.Sources.Policy != "" && fspath.Real(last.Sources.Policy) == c.file
	}
	return last.BaseDir() == c.file && last.Command[0] == c.slot
}
