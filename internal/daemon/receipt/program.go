package receipt

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	maxProgram = 2 << 30
	// worthKeeping is the size from which a program's digest is remembered.
	worthKeeping = 1 << 20
)

// summing makes agents that start together share one reading of their program.
var summing runs.Locks[string]

// SumProgram returns the SHA-256 of an agent's executable, or "" if it cannot be read.
// An agent CLI can have hundreds of megabytes, so it is read again only when it has changed.
func SumProgram(dir statedir.Dir, program string) string {
	program = fspath.Real(program)
	unlock := summing.Lock(program)
	defer unlock()
	note := filepath.Join(dir.Digests(), fmt.Sprintf("%.12x", sha256.Sum256([]byte(program))))
	stamp := nolink.Stamp(program) + " "
	kept, _ := os.ReadFile(note)
	if sum, ok := strings.CutPrefix(string(kept), stamp); ok {
		return sum
	}
	digest, err := nolink.Sum(program, maxProgram)
	if err != nil {
		return ""
	}
	if digest.Size >= worthKeeping && os.MkdirAll(dir.Digests(), 0o700) == nil {
		_ = atomicfile.Write(note, []byte(stamp+digest.SHA256))
	}
	return digest.SHA256
}
