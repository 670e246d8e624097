package team

import (
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// noteSource tells each agent's Spec that it came from the team file, for consent.
// Each gets only the settings that bear on it, so an edit of one agent does not put another in doubt.
func noteSource(agents []Agent, file spec.Source) {
	var names []string
	for _, a := range agents {
		names = append(names, a.Name)
	}
	now := byAgent(file.Now.Settings)
	var left map[string][]conf.Setting
	if file.Agents != nil {
		left = byAgent(file.Agents.Settings)
	}
	for i, a := range agents {
		own := file
		own.Now.Settings = slices.Concat(now[""], now[a.Name])
		if file.Agents != nil {
			own.Agents = new(*file.Agents)
			own.Agents.Settings = slices.Concat(left[""], left[a.Name])
		}
		agents[i].Files = append([]spec.Source{own}, a.Files...)
		agents[i].Teammates = names
	}
}

// byAgent groups settings by their agent's name. Settings that belong to no agent are under "".
func byAgent(settings []conf.Setting) map[string][]conf.Setting {
	groups := map[string][]conf.Setting{}
	for _, s := range settings {
		name := ""
		if rest, ok := strings.CutPrefix(s.Key, "agents."); ok {
			name, _, _ = strings.Cut(rest, ".")
		}
		groups[name] = append(groups[name], s)
	}
	return groups
}

// doubtedOnNewHost lists what a new host would be given for the agent,
// if an agent could have written any of that. Otherwise it returns nil.
func (a Agent) doubtedOnNewHost() []policies.Change {
	isDoubted := func(s spec.Source) bool {
		if s.Agents == nil {
			return false
		}
		stillThere := func(setting conf.Setting) bool {
			return strings.HasPrefix(setting.Key, "agents.") && slices.Contains(s.Now.Settings, setting) &&
				strings.HasSuffix(setting.Key, ".host")
		}
		return s.Agents.ID == s.Now.ID || slices.ContainsFunc(s.Agents.Settings, stillThere)
	}
	if !slices.ContainsFunc(a.Files, isDoubted) {
		return nil
	}
	sent := []policies.Change{{Key: a.Name + ": dir", To: a.Host + ":" + a.Dir}}
	for _, entry := range a.Env {
		if !strings.Contains(entry, "=") {
			sent = append(sent, policies.Change{Key: a.Name + ": env", To: entry})
		}
	}
	if a.Rules != nil {
		for _, change := range policies.Default().Wider(*a.Rules) {
			change.Key = a.Name + ": " + change.Key
			sent = append(sent, change)
		}
	}
	return sent
}

// followFiles makes this machine's ledger track the files of agents on other hosts, which cannot see those files.
func (r *Reconciler) followFiles() (err error) {
	ledger := trust.Of(r.HostList.dir)
	for _, a := range r.Agents {
		if a.Host == "" {
			continue
		}
		for _, source := range a.Files {
			err = errors.Join(err, ledger.Follow(source))
		}
	}
	return err
}
