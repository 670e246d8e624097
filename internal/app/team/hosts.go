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

// A HostList has the other hosts on which a team has run. It is kept in the state directory,
// where no agent can edit it and where it outlasts the team file.
type HostList struct {
	Team string `json:"team"`
	// Key identifies the team's shared hub on those hosts.
	Key   string   `json:"key"`
	Hosts []string `json:"hosts"`

	dir    statedir.Dir
	stored bool
}

// LoadHosts reads the hosts on which the team has run.
// It also points agents on other hosts at the hub of dir, unless they have their own identity.
func (r *Reconciler) LoadHosts(dir statedir.Dir) error {
	r.HostList = HostList{dir: dir, Team: r.Path, Key: strings.ToLower(rand.Text()[:12])}
	err := atomicfile.ReadJSON(dir.Spread(r.Path), &r.HostList)
	r.HostList.stored = err == nil
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for i, a := range r.Agents {
		if a.usesHostsFiles() && a.Identity == "" {
			r.Agents[i].LentHub = r.HostList.Key
		}
	}
	return nil
}

// RemoteTeams returns, for each host, the teams that have been started on it from a state directory.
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

func (r *Reconciler) saveHosts() error {
	path := r.HostList.dir.Spread(r.Path)
	return errors.Join(r.HostList.dir.Make(), os.MkdirAll(filepath.Dir(path), 0o700),
		atomicfile.WriteJSON(path, r.HostList))
}

// AdmitHosts adds the team's new hosts to its HostList.
// If an agent could have named a host, that host needs consent before it is sent anything.
func (r *Reconciler) AdmitHosts(accept supervisor.Acceptance) error {
	var wider []policies.Change
	var doubted []string
	hosts := slices.Clone(r.HostList.Hosts)
	for _, a := range r.Agents {
		if a.Host == "" || slices.Contains(r.HostList.Hosts, a.Host) {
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
		r.consent = spec.AcceptanceID(wider)
	}
	if !accept.Covers(wider) {
		slices.Sort(doubted)
		text := "the team file names a new host: " + strings.Join(slices.Compact(doubted), ", ")
		for _, change := range wider {
			text += "; " + change.String()
		}
		return hint.With(errors.New(text), "an agent could have edited the file; if you want that, add --accept=%s",
			r.consent)
	}
	r.HostList.Hosts = hosts
	return nil
}

// surveyHere returns what runs on this machine.
// A machine that cannot run agents is no error, unless the team needs an agent or a hub here.
func (r *Reconciler) surveyHere(ctx context.Context) (supervisor.Overview, error) {
	o, err := r.Place(Agent{}).Survey(ctx)
	if errors.Is(err, errors.ErrUnsupported) && !slices.ContainsFunc(r.Agents, func(a Agent) bool {
		return a.Host == "" || a.LentHub != ""
	}) {
		err = nil
	}
	return o, err
}

// checkHubName refuses a remote agent whose name on the shared hub is taken by an agent on this machine.
func checkHubName(a Agent, here supervisor.Overview) error {
	if a.LentHub == "" || !slices.ContainsFunc(here.Agents, func(st supervisor.Status) bool { return st.Name == a.Name }) {
		return nil
	}
	return hint.With(fmt.Errorf("an agent of this machine has the name %s on the hub", a.Name),
		"choose another, or run belay stop %s and belay rm %[1]s", a.Name)
}

func (r *Reconciler) forward(host string) hubtunnel.Forward {
	f := hubtunnel.Forward{State: r.HostList.dir, Key: r.HostList.Key, Host: host}
	for _, a := range r.Agents {
		if a.Host == host && a.LentHub != "" {
			f.Agents = append(f.Agents, a.Name)
		}
	}
	return f
}

// shareHub saves the HostList before anything starts on those hosts.
// It then opens a tunnel to the hub for each host that needs one.
func (r *Reconciler) shareHub(ctx context.Context, tied bool) (err error) {
	if len(r.HostList.Hosts) == 0 {
		return nil
	}
	if err := errors.Join(r.saveHosts(), r.followFiles()); err != nil {
		return err
	}
	var tether proc.ID
	if tied {
		tether, _ = proc.Self()
	}
	failures := make(chan error)
	for _, host := range r.HostList.Hosts {
		go func() {
			f := r.forward(host)
			f.Tether = tether
			if f.Agents == nil {
				failures <- nil
			} else {
				failures <- f.Start(ctx)
			}
		}()
	}
	for range r.HostList.Hosts {
		err = errors.Join(err, <-failures)
	}
	return err
}

// reclaimNames makes the hub retire the identity of each agent that has moved here from another host.
func (r *Reconciler) reclaimNames() {
	for _, a := range r.Agents {
		if a.Host == "" && r.HostList.stored {
			_ = os.RemoveAll(filepath.Join(r.HostList.dir.Lent(r.HostList.Key), a.Name))
		}
	}
}

// UnshareHub closes the tunnel to each host on which the changes have left none of the team running.
func (r *Reconciler) UnshareHub(ctx context.Context, changes []*Change) (err error) {
	for _, host := range r.HostList.Hosts {
		if !slices.ContainsFunc(changes, func(c *Change) bool {
			return c.Host == host && (c.Status == nil || live(*c.Status))
		}) {
			err = errors.Join(err, r.forward(host).Stop(ctx))
		}
	}
	return err
}

// dropUnusedHosts forgets the hosts that have left the file, and on which none of the team runs now.
func (r *Reconciler) dropUnusedHosts(ctx context.Context, stops []*Change) {
	var kept []string
	for _, host := range r.HostList.Hosts {
		inFile := slices.ContainsFunc(r.Agents, func(a Agent) bool { return a.Host == host })
		stopFailed := slices.ContainsFunc(stops, func(c *Change) bool { return c.Host == host && c.Err != nil })
		if !inFile && !stopFailed {
			if err := r.forward(host).Stop(ctx); err == nil {
				continue
			}
		}
		kept = append(kept, host)
	}
	if len(kept) < len(r.HostList.Hosts) {
		r.HostList.Hosts = append([]string{}, kept...)
		_ = r.saveHosts() // if this fails, the next up finds nothing there and tries again
	}
}
