package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/sandbox/work"
)

const (
	tidyInterval = 5 * time.Minute
	// unusedFor is how long what no agent needs is kept, since a client may be about to start one that does.
	unusedFor = 10 * time.Minute
)

var (
	variableName = lazy.Regexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
	secretName   = lazy.Regexp(`^belay-keys-[0-9a-f]+$`)
)

// keySecrets are the Secrets that hold the values of agents' variables. The controller writes no value to its disk,
// and has no right to read one back. It keeps a file for each Secret, which names the agents that were given it.
type keySecrets struct {
	c   *controller
	dir string
	mu  sync.Mutex
}

// put gives the same values the same Secret, so that a thousand items share one.
func (k *keySecrets) put(ctx context.Context, values map[string]string) (name string, err error) {
	if len(values) == 0 {
		return "", nil
	}
	data := map[string][]byte{}
	for variable, value := range values {
		if !variableName().MatchString(variable) {
			return "", fmt.Errorf("cannot pass %.64q to a pod: a name there has only letters, digits and '_'", variable)
		}
		data[variable] = []byte(value)
	}
	if name, err = k.name(ctx, values); err != nil {
		return "", err
	}
	k.mu.Lock()
	err = k.note(name, "", os.O_CREATE)
	k.mu.Unlock()
	if err == nil {
		err = k.c.createSecret(ctx, name, data)
	}
	if err != nil {
		return "", fmt.Errorf("cannot store the agent's keys as a Secret: %w", err)
	}
	return name, nil
}

func (k *keySecrets) name(_ context.Context, values map[string]string) (string, error) {
	if len(values) == 0 {
		return "", nil
	}
	text, err := json.Marshal(values)
	return "belay-keys-" + k.c.keys.Digest(text), err
}

// use records that an agent is given a Secret that put has made. So no request can have another Secret mounted.
func (k *keySecrets) use(name, agent string) error {
	if name == "" {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if !secretName().MatchString(name) {
		return fmt.Errorf("%.64q is not a Secret that belay has made", name)
	}
	return k.note(name, agent, 0)
}

func (k *keySecrets) note(name, agent string, flags int) error {
	f, err := os.OpenFile(filepath.Join(k.dir, name), os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(f, agent)
	return errors.Join(err, f.Close())
}

// sweep deletes each Secret that no agent could be started with, and that has not been given out for a while.
func (k *keySecrets) sweep(ctx context.Context, unused time.Duration) {
	entries, _ := os.ReadDir(k.dir)
	for _, e := range entries {
		if err := k.deleteIfUnused(ctx, e.Name(), unused); err != nil && ctx.Err() == nil {
			slog.Warn("cannot delete a Secret", "secret", e.Name(), "err", err)
		}
	}
}

func (k *keySecrets) deleteIfUnused(ctx context.Context, name string, unused time.Duration) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	path := filepath.Join(k.dir, name)
	info, err := os.Stat(path)
	if err != nil || time.Since(info.ModTime()) < unused {
		return err
	}
	discarded, err := work.Discarded(k.c.Dir)
	if err != nil {
		return err
	}
	agents, err := os.ReadFile(path)
	needs := func(agent string) bool {
		// The queue is asked first, since an item leaves it after it has got a run.
		if k.c.Queued(agent) || slices.ContainsFunc(discarded, func(d api.Discarded) bool { return d.Name == agent }) {
			return true
		}
		r := k.c.Runs.Current(agent)
		return r != nil && r.Recipe.Pod.Keys == name
	}
	if err != nil || slices.ContainsFunc(strings.Fields(string(agents)), needs) {
		return err
	}
	if err := k.c.API.DeleteSecret(ctx, name); err != nil {
		return err
	}
	return os.Remove(path)
}
