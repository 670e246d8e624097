package receipt

import (
	"path/filepath"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// WithheldNote is the file that says, in the export of a private run, what is left out.
const WithheldNote = "withheld.txt"

// isWithheld reports whether a folder is the export of a private run, which has no recipe and no recording.
// The trace that says so is checked against the receipts afterwards.
func isWithheld(dir statedir.Run) bool {
	if !fspath.MayExist(filepath.Join(string(dir), WithheldNote)) {
		return false
	}
	f, _ := runlog.Read(dir)
	return f.Private
}
