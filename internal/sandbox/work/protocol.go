package work

import (
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/model/spec"
)

// The half outside sends one order, as gob. The half inside answers in MIME parts: for each repository a parcel as
// JSON, and then its pack. A submodule comes before the repository that holds it.

// WrapCommand is the argument that makes belay's executable run [WrapUp].
const WrapCommand = "__wrap-up"

const maxParcel = 64 << 10

// An order says what to wrap up in one repository.
type order struct {
	// ID tells the repositories apart. The clone itself has 0.
	ID int
	// Top is the work tree, and Base the commit that it started from.
	Top, Base string
	// Haves are commits that the operator's repository has.
	Haves   []string
	Message string
	Withheld
	Aside aside
	// TreeOnly asks for the tree of the files as they are, and for no pack.
	TreeOnly   bool
	Submodules []order

	// Boundary separates the parts of the answer.
	Boundary string
}

// Withheld says which of a clone's files never come back.
type Withheld struct {
	// Copied are absolute paths in the clone.
	Copied []string
	Hide   []spec.HidePattern
}

func (w Withheld) covers(top, name string) bool {
	path := filepath.Join(top, name)
	return spec.Under(path, w.Copied) || w.hides(path)
}

func (w Withheld) hides(path string) bool {
	return slices.ContainsFunc(w.Hide, func(p spec.HidePattern) bool { return p.Covers(path) })
}

// An aside is a change that is not the agent's, as the trees before and after it.
type aside struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

// A parcel is what the sandbox says of one repository. Nothing in it is to be trusted.
type parcel struct {
	ID int
	// Tip has all of the work, and Tree is its tree. Tip is the first head if nothing was uncommitted.
	Tip, Tree string
	// Heads are HEAD, and the commits of a merge under way. Branch is the one that HEAD is on.
	Heads  []string
	Branch string
	// Name and Email are those that the agent commits with.
	Name, Email string
	// GitDir holds the LFS files.
	GitDir            string
	LeftBehind, Notes []string
}
