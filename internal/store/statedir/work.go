package statedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Work records what has come back from the agent's clone, and which branches are belay's to move.
func (a Agent) Work() string { return filepath.Join(string(a), "work.json") }

// WorkScratch holds the homes of the sandboxes in which belay runs git on the agent's clone.
func (a Agent) WorkScratch() string { return filepath.Join(string(a), "wrap") }

// Discarded says what went with the agent.
func (a Agent) Discarded() string { return filepath.Join(string(a), "discarded.json") }

// DiscardedPack has the commits of a discarded agent's work.
func (a Agent) DiscardedPack() string { return filepath.Join(string(a), "discarded.pack") }

// Discarded holds the folders of the agents that were discarded and can still be restored, each as NAME.TIME.
func (d Dir) Discarded() string { return d.join("discarded") }

// DiscardedAgents lists the folders in Discarded, by name and then oldest first.
func (d Dir) DiscardedAgents() (all []Agent, err error) {
	entries, err := os.ReadDir(d.Discarded())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		if e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			all = append(all, Agent(filepath.Join(d.Discarded(), e.Name())))
		}
	}
	return all, err
}
