package runlog

import (
	"errors"
	"io/fs"
	"os"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/store/statedir"
)

// AddNotice keeps a line that the agent gets with its next prompt, in this run or a later one.
// The caller holds the lock of the latest run.
func AddNotice(a statedir.Agent, line string) error {
	before := Notice(a)
	if strings.HasSuffix(before, line) {
		return nil
	}
	return atomicfile.Write(a.Notice(), []byte(strings.TrimSpace(before+"\n"+line)))
}

// Notice returns what the agent has yet to be told, or "".
func Notice(a statedir.Agent) string {
	text, _ := os.ReadFile(a.Notice())
	return string(text)
}

// ClearNotice notes that the agent has been told.
func ClearNotice(a statedir.Agent) error {
	if err := os.Remove(a.Notice()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
