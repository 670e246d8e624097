package work

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
)

// A keptAgent is a discarded agent's folder.
type keptAgent struct {
	api.Discarded
	dir statedir.Agent
}

// keptAgents lists the discarded agents, oldest first. A folder's name says enough if its file cannot be read.
func keptAgents(state statedir.Dir) ([]keptAgent, error) {
	dirs, err := state.DiscardedAgents()
	var all []keptAgent
	for _, dir := range dirs {
		name, stamp, _ := strings.Cut(dir.Name(), ".")
		nanoseconds, failure := strconv.ParseInt(stamp, 10, 64)
		if failure != nil {
			continue
		}
		k := keptAgent{dir: dir}
		_ = atomicfile.ReadJSON(dir.Discarded(), &k.Discarded)
		k.Name, k.At = name, time.Unix(0, nanoseconds).UTC()
		k.Until = k.At.Add(KeptFor)
		all = append(all, k)
	}
	slices.SortFunc(all, func(a, b keptAgent) int { return a.At.Compare(b.At) })
	return all, err
}

// Discarded lists the agents that can be restored, oldest first.
func Discarded(state statedir.Dir) ([]api.Discarded, error) {
	kept, err := keptAgents(state)
	all := []api.Discarded{}
	for _, k := range kept {
		all = append(all, k.Discarded)
	}
	return all, err
}

// Purge deletes for good the discarded agents that are chosen, and returns them.
func Purge(state statedir.Dir, chosen func(api.Discarded) bool) ([]api.Discarded, error) {
	kept, err := keptAgents(state)
	gone := []api.Discarded{}
	for _, k := range kept {
		if chosen(k.Discarded) {
			err = errors.Join(err, k.dir.Remove())
			gone = append(gone, k.Discarded)
		}
	}
	cutOff, _ := filepath.Glob(filepath.Join(state.Discarded(), ".removed-*"))
	for _, dir := range cutOff {
		_ = statedir.RemoveAll(dir) // another purge may be at it
	}
	return gone, err
}

// NotDiscarded is the error for a name that no discarded agent has.
func NotDiscarded(name string) error {
	return hint.With(api.ErrNotFound.Errorf("no discarded agent is named %.60q", name),
		"belay discard --list shows those of the last %d days", KeptFor/(24*time.Hour))
}

// Restore moves the folder of the last discarded agent of a name back. The name must be free. [Republish] then
// makes its branch again.
func Restore(state statedir.Dir, name string) error {
	kept, err := keptAgents(state)
	if err != nil {
		return err
	}
	for _, k := range slices.Backward(kept) {
		if k.Name == name {
			if err := os.MkdirAll(state.AllAgents(), 0o700); err != nil {
				return err
			}
			return os.Rename(string(k.dir), string(state.Agent(name)))
		}
	}
	return NotDiscarded(name)
}

// Republish makes the branch of a restored agent again, at the commit that it had.
func Republish(ctx context.Context, c Config) run.Work {
	if !c.hasWorkedIn() {
		return run.Work{}
	}
	// If this fails, the clone still has the work.
	if err := c.admitKept(ctx); err == nil {
		_ = errors.Join(os.Remove(c.Dir.DiscardedPack()), os.Remove(c.Dir.Discarded()))
	}
	return Bring(ctx, c)
}

func (c Config) admitKept(ctx context.Context) error {
	w, err := Latest(c.Dir)
	if err != nil {
		return err
	}
	pack, err := os.Open(c.Dir.DiscardedPack())
	if err != nil {
		return err
	}
	defer pack.Close()
	repo, err := OpenRepository(c.Dir.State(), *c.Agent.Clone)
	if err != nil {
		return err
	}
	defer repo.Close()
	in := git.Incoming{Pack: pack, Tip: w.Commit, Base: w.Base, LFS: git.LFSFiles(c.Agent.Clone.Path + "/.git")}
	if _, err := repo.Admit(ctx, in); err != nil {
		return fmt.Errorf("cannot read the commits that were kept: %w", err)
	}
	_, err = Publish(ctx, repo, c.Dir, c.Dir.Name(), w)
	return err
}
