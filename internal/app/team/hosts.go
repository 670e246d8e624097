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

// A HostList is the other hosts that a team has been up on. It is kept in the
// state directory, where no agent can edit it and a lost team file does not take it along.
type HostList struct {
	Team string `json:"team"`
	// Key names the team's hub on them.
	Key   string   `json:"key"`
	Hosts []string `json:"hosts"`

	dir    statedir.Dir
	stored bool
}

// LoadHosts reads where the team has been up, and gives its agents on other hosts the hub of dir.
func (c *Reconciler) LoadHosts(dir statedir.Dir) error {
	c.HostList = HostList{dir: dir, Team: c.Path, Key: strings.ToLower(rand.Text()[:12])}
	err := atomicfile.ReadJSON(dir.Spread(c.Path), &c.HostList)
	c.HostList.stored = err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for i, a := range c.Agents {
		if a.Host != "" && a.Identity == "" {
			c.Agents[i].LentHub = c.HostList.Key
		}
	}
	return nil
}

// RemoteTeams returns, by host, the teams that have been brought up on it from a state directory.
func RemoteTeams(dir statedir.Dir) map[string][]string {
	teams := map[string][]string{}
	folder := filepath.Dir(dir.Spread(""))
	entries, _ := os.ReadDir(folder)
	for _, e := range entries {
		var s HostList
		if atomicfile.ReadJSON(filepath.Join(folder, e.Name()), &s) == nil {
			for _, host := range s.Hosts {
				teams[host] = append(teams[host], s.Team)
			}
		}
	}
	return teams
}

func (c *Reconciler) saveHosts() error {
	path := c.HostList.dir.Spread(c.Path)
	return errors.Join(c.HostList.dir.Make(), os.MkdirAll(filepath.Dir(path), 0o700),
		atomicfile.WriteJSON(path, c.HostList))
}

// AdmitHosts lets the crew reach the hosts that are new to the team. One that an agent
// could have named needs consent before it is sent anything.
func (c *Reconciler) AdmitHosts(accept supervisor.Acceptance) error {
	var wider []policies.Change
	var doubted []string
	hosts := slices.Clone(c.HostList.Hosts)
	for _, a := range c.Agents {
		if a.Host == "" || slices.Contains(c.HostList.Hosts, a.Host) {
			continue
		}
		if !slices.Contains(hosts, a.Host) {
			hosts = append(hosts, a.Host)
		}
		if sent := a.doubtedOnNewHost(); sent != nil {
			wider = append(wider, sent...)
			doubted = append(doubted, a.Host)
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
		return hint.With(errors.New(text), "an agent could have edited the file; if you want that, add --accept=%s",
			c.consent)
	}
	c.HostList.Hosts = hosts
	return nil
}

// surveyHere finds nothing on a machine that can supervise nothing, and so can serve only as a client.
func (c *Reconciler) surveyHere(ctx context.Context) (supervisor.Overview, error) {
	o, err := c.Place(Agent{}).Survey(ctx)
	if errors.Is(err, errors.ErrUnsupported) && !slices.ContainsFunc(c.Agents, func(a Agent) bool {
		return a.Host == "" || a.LentHub != ""
	}) {
		err = nil
	}
	return o, err
}

// checkHubName refuses to put an agent on the hub under a name that one of this machine's has there.
func checkHubName(a Agent, here supervisor.Overview) error {
	if a.LentHub == "" || !slices.ContainsFunc(here.Agents, func(st supervisor.Status) bool { return st.Name == a.Name }) {
		return nil
	}
	return hint.With(fmt.Errorf("an agent of this machine has the name %s on the hub", a.Name),
		"choose another, or run belay stop %s and belay rm %[1]s", a.Name)
}

func (c *Reconciler) forward(host string) hubtunnel.Forward {
	f := hubtunnel.Forward{State: c.HostList.dir, Key: c.HostList.Key, Host: host}
	for _, a := range c.Agents {
		if a.Host == host && a.LentHub != "" {
			f.Agents = append(f.Agents, a.Name)
		}
	}
	return f
}

// shareHub puts the hosts on record, before anything starts there, and has each that needs the hub reach it.
func (c *Reconciler) shareHub(ctx context.Context, tied bool) (err error) {
	if len(c.HostList.Hosts) == 0 {
		return nil
	}
	if err := errors.Join(c.saveHosts(), c.followFiles()); err != nil {
		return err
	}
	var tether proc.ID
	if tied {
		tether, _ = proc.Self()
	}
	failures := make(chan error)
	for _, host := range c.HostList.Hosts {
		go func() {
			f := c.forward(host)
			f.Tether = tether
			if f.Agents == nil {
				failures <- nil
			} else {
				failures <- f.Start(ctx)
			}
		}()
	}
	for range c.HostList.Hosts {
		err = errors.Join(err, <-failures)
	}
	return err
}

// reclaimNames has the hub retire the identity of each agent that has moved here from another host.
func (c *Reconciler) reclaimNames() {
	for _, a := range c.Agents {
		if a.Host == "" && c.HostList.stored {
			_ = os.RemoveAll(filepath.Join(c.HostList.dir.Lent(c.HostList.Key), a.Name))
		}
	}
}

// UnshareHub takes the hub back from each host once the moves have left nothing of the team running there.
func (c *Reconciler) UnshareHub(ctx context.Context, moves []*Change) (err error) {
	for _, host := range c.HostList.Hosts {
		if !slices.ContainsFunc(moves, func(m *Change) bool {
			return m.Host == host && (m.Status == nil || live(*m.Status))
		}) {
			err = errors.Join(err, c.forward(host).Stop(ctx))
		}
	}
	return err
}

// dropUnusedHosts drops the hosts that have left the file, and on which nothing of the team runs now.
func (c *Reconciler) dropUnusedHosts(ctx context.Context, stops []*Change) {
	before := len(c.HostList.Hosts)
	c.HostList.Hosts = slices.DeleteFunc(c.HostList.Hosts, func(host string) bool {
		return !slices.ContainsFunc(c.Agents, func(a Agent) bool { return a.Host == host }) &&
			!slices.ContainsFunc(stops, func(m *Change) bool { return m.Host == host && m.Err != nil }) &&
			c.forward(host).Stop(ctx) == nil
	})
	if len(c.HostList.Hosts) < before {
		_ = c.saveHosts() // or else the next up finds nothing there, and tries again
	}
}
