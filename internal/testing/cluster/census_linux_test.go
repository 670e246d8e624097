package cluster

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/wait"
)

// sampleEvery is the pause between two looks at the nodes. A pod takes many times as long to start.
const sampleEvery = 100 * time.Millisecond

// A life is one pod's run of an agent, as the nodes' /proc has shown it.
type life struct {
	Process
	// first is a time by which it had started, and last one at which it had not ended.
	first, last time.Time
	// running means that the latest look has found it.
	running bool
}

// A census looks at the nodes all through a test, for each "fakeagent -tag NAMESPACE/NAME". It asks neither belay nor
// Kubernetes. It fails the test if a pod runs an agent after a later pod has been seen to.
type census struct {
	mu    sync.Mutex
	lives map[string][]life
}

func takeCensus(o *Operator) *census {
	c := &census{lives: map[string][]life{}}
	ctx, cancel := context.WithCancel(context.Background())
	var looking sync.WaitGroup
	looking.Go(func() {
		for wait.Sleep(ctx, sampleEvery) {
			c.look(o)
		}
	})
	o.T.Cleanup(func() {
		cancel()
		looking.Wait()
		for name, lives := range c.lives {
			for i := 1; i < len(lives); i++ {
				if overlap := lives[i-1].last.Sub(lives[i].first); overlap > 0 {
					o.T.Errorf("%s ran twice for %s: %+v and %+v", name, overlap, lives[i-1].Process, lives[i].Process)
				}
			}
		}
	})
	return c
}

func (c *census) look(o *Operator) {
	began := time.Now()
	// A node that is being killed or started cannot be read. The tests wait until each run has been seen.
	one, _ := o.processesOn(1)
	two, _ := o.processesOn(2)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, lives := range c.lives {
		for i := range lives {
			lives[i].running = false
		}
	}
	for _, p := range append(one, two...) {
		name, ours := strings.CutPrefix(p.Args[len(p.Args)-1], o.Namespace+"/")
		if !ours || filepath.Base(p.Args[0]) != "fakeagent" {
			continue
		}
		i := slices.IndexFunc(c.lives[name], func(l life) bool { return l.PodUID == p.PodUID })
		if i < 0 {
			i = len(c.lives[name])
			c.lives[name] = append(c.lives[name], life{Process: p, first: time.Now()})
		}
		c.lives[name][i].last, c.lives[name][i].running = began, true
	}
}

// of returns the lives of an agent, oldest first.
func (c *census) of(name string) []life {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.lives[name])
}
