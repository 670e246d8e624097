package team

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/daemon/hubtunnel"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

// A Spread is the other hosts that a team has been up on. It is kept in the
// state directory, where no agent can edit it and a lost team file does not take it along.
type Spread struct {
	Team string `json:"team"`
	// Key names the team's hub on them.
	Key   string   `json:"key"`
	Hosts []string `json:"hosts"`

	dir    statedir.Dir
	stored bool
}

// Recall reads where the team has been up, and gives its agents on other hosts the hub of dir.
func (c *Crew) Recall(dir statedir.Dir) error {
	c.Spread = Spread{dir: dir, Team: c.Path, Key: strings.ToLower(rand.Text()[:12])}
	err := atomicfile.ReadJSON(dir.Spread(c.Path), &c.Spread)
	if c.Spread.stored = err == nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for i, a := range c.Agents {
		if a.Host != "" && a.Identity == "" {
			c.Agents[i].LentHub = c.Spread.Key
		}
	}
	return nil
}

// Abroad returns, by host, the teams that have been brought up on it from a state directory.
func Abroad(dir statedir.Dir) map[string][]string {
	teams, folder := map[string][]string{}, filepath.Dir(dir.Spread(""))
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		var s Spread
		if atomicfile.ReadJSON(filepath.Join(folder, e.Name()), &s) == nil {
			for _, host := range s.Hosts {
				teams[host] = append(teams[host], s.Team)
			}
		}
	}
	return teams
}

func (c *Crew) remember() error {
	path := c.Spread.dir.Spread(c.Path)
	return errors.Join(c.Spread.dir.Make(), os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.WriteJSON(path, c.Spread))
}

// Admit lets the crew reach the hosts that are new to the team. One that an agent
// could have named needs consent before it is sent anything.
func (c *Crew) Admit(accept supervisor.Acceptance) error {
	var wider []policies.Change
	var doubted []string
	hosts := slices.Clone(c.Spread.Hosts)
	for _, a := range c.Agents {
		if a.Host == "" || slices.Contains(c.Spread.Hosts, a.Host) {
			continue
		}
		if !slices.Contains(hosts, a.Host) {
			hosts = append(hosts, a.Host)
		}
		if sent := a.doubtedOnNewHost(); sent != nil {
			wider, doubted = append(wider, sent...), append(doubted, a.Host)
		}
	}
	if wider != nil {
		c.consent = spec.AcceptanceID(wider)
	}
	if !accept.Covers(wider) {
		slices.Sort(doubted)
		text := "the team file names a new host: " + strings.Join(slices.Compact(doubted), ", ")
		for _, change := range wider {
			text += "; " + change.String()
		}
		return hint.With(errors.New(text), "an agent could have edited the file; if you want that, add --accept=%s", c.consent)
	}
	c.Spread.Hosts = hosts
	return nil
}

// surveyHere finds nothing on a machine that can supervise nothing, and so can serve only as a client.
func (c *Crew) surveyHere(ctx context.Context) (supervisor.Overview, error) {
	o, err := c.Place(Agent{}).Survey(ctx)
	if errors.Is(err, errors.ErrUnsupported) && !slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.Host == "" || a.LentHub != "" }) {
		err = nil
	}
	return o, err
}

// namesake refuses to put an agent on the hub under a name that one of this machine's has there.
func namesake(a Agent, here supervisor.Overview) error {
	if a.LentHub == "" || !slices.ContainsFunc(here.Agents, func(st supervisor.Status) bool { return st.Name == a.Name }) {
		return nil
	}
	return hint.With(fmt.Errorf("an agent of this machine has the name %s on the hub", a.Name), "choose another, or run belay stop %s and belay rm %[1]s", a.Name)
}

func (c *Crew) forward(host string) hubtunnel.Forward {
	f := hubtunnel.Forward{State: c.Spread.dir, Key: c.Spread.Key, Host: host}
	for _, a := range c.Agents {
		if a.Host == host && a.LentHub != "" {
			f.Agents = append(f.Agents, a.Name)
		}
	}
	return f
}

// lendHub puts the hosts on record, before anything starts there, and has each that needs the hub reach it.
func (c *Crew) lendHub(ctx context.Context, tied bool) (err error) {
	if len(c.Spread.Hosts) == 0 {
		return nil
	} else if err := errors.Join(c.remember(), c.followFiles()); err != nil {
		return err
	}
	var tether proc.ID
	if tied {
		tether, _ = proc.Self()
	}
	failures := make(chan error)
	for _, host := range c.Spread.Hosts {
		go func() {
			f := c.forward(host)
			if f.Tether = tether; f.Agents == nil {
				failures <- nil
			} else {
				failures <- f.Start(ctx)
			}
		}()
	}
	for range c.Spread.Hosts {
		err = errors.Join(err, <-failures)
	}
	return err
}

// reclaimNames has the hub retire the identity of each agent that has moved here from another host.
func (c *Crew) reclaimNames() {
	for _, a := range c.Agents {
		if a.Host == "" && c.Spread.stored {
			_ = os.RemoveAll(filepath.Join(c.Spread.dir.Lent(c.Spread.Key), a.Name))
		}
	}
}

// Withdraw takes the hub back from each host once the moves have left nothing of the team running there.
func (c *Crew) Withdraw(ctx context.Context, moves []*Move) (err error) {
	for _, host := range c.Spread.Hosts {
		if !slices.ContainsFunc(moves, func(m *Move) bool { return m.Host == host && (m.Status == nil || live(*m.Status)) }) {
			err = errors.Join(err, c.forward(host).Stop(ctx))
		}
	}
	return err
}

// forget drops the hosts that have left the file, and on which nothing of the team runs now.
func (c *Crew) forget(ctx context.Context, stops []*Move) {
	before := len(c.Spread.Hosts)
	c.Spread.Hosts = slices.DeleteFunc(c.Spread.Hosts, func(host string) bool {
		return !slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.Host == host }) &&
			!slices.ContainsFunc(stops, func(m *Move) bool { return m.Host == host && m.Err != nil }) && c.forward(host).Stop(ctx) == nil
	})
	if len(c.Spread.Hosts) < before {
		_ = c.remember() // or else the next up finds nothing there, and tries again
	}
}
