package clone

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/spec"
)

// recordName is beside the clone, where no agent can reach it.
const recordName = ".made.json"

// A Record says how a clone was made.
type Record struct {
	spec.Clone
	// Start is the commit that was checked out. It is Commit, unless other agents' work was merged into that.
	Start string `json:"start"`
	// Filtered are the work trees, from the top, whose attributes name a filter such as LFS.
	Filtered []string `json:"filtered,omitempty"`
	// EmptySubmodules are the paths of the submodules whose commit the user's repository did not have.
	EmptySubmodules []string `json:"empty_submodules,omitempty"`
	// Sparse means that the user's sparse checkout applies, so that some files may be left out.
	Sparse bool `json:"sparse,omitempty"`
	// Ready means that nothing is left for Prepare. No agent has worked in a clone that is not ready.
	Ready bool `json:"ready"`
}

// LeftOut names the parts of the commit that the checkout lacks.
func (r Record) LeftOut() (parts []string) {
	if r.Sparse {
		parts = append(parts, "the files outside the sparse checkout")
	}
	for _, path := range r.EmptySubmodules {
		parts = append(parts, "the submodule "+scrub.Line(path, 200))
	}
	return parts
}

// Load returns the record of a clone. Its error is fs.ErrNotExist unless the clone has been made and prepared.
func Load(c spec.Clone) (Record, error) {
	record, err := readRecord(c.Folder())
	if err == nil && !record.Ready {
		return Record{}, fmt.Errorf("the clone %s is not finished: %w", c.Path, fs.ErrNotExist)
	}
	return record, err
}

func readRecord(folder string) (record Record, err error) {
	if err := atomicfile.ReadJSON(filepath.Join(folder, recordName), &record); err != nil {
		return Record{}, fmt.Errorf("cannot read the record of the clone: %w", err)
	}
	return record, nil
}

// save is durable, since a clone with no record is made again.
func (r Record) save() error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.WriteDurably(filepath.Join(r.Folder(), recordName), text)
}
