package team

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// remotePath cleans a path on another host. belay works there from the home directory.
func remotePath(text string) string { return path.Clean(strings.TrimPrefix(text+"/", "~/")) }

// usesHostsFiles reports whether the agent's paths are those of another host. A pod gets this machine's project.
func (a Agent) usesHostsFiles() bool { return a.Host != "" && !remote.IsCluster(a.Host) }

// setHost puts the agent on another host, if its entry names one.
func (a *Agent) setHost(e entry) error {
	a.Host = strings.TrimSpace(e.Host)
	if a.Host == "" || a.Host == remote.Local {
		a.Host = ""
		return nil
	}
	if err := remote.Check(a.Host); err != nil {
		return a.at.At("host").Wrong(err)
	}
	if !a.usesHostsFiles() {
		return nil
	}
	if e.Dir == "" {
		return a.at.At("host").Refuse(`add a path on that host, such as dir = "~/shop"`,
			"an agent on another host needs a dir")
	}
	a.Dir = remotePath(e.Dir)
	return nil
}

// inlinePolicy reads the agent's policy file into its Spec, because another host cannot read this machine's files.
func (a *Agent) inlinePolicy() error {
	if len(a.Read) > 0 {
		return a.at.At("host").Wrong(hint.With(
			errors.New("{recipe_dir} is a folder of this machine, which an agent on another host cannot read"),
			"put its files on that host, and name them by their path there"))
	}
	if _, notPreset := policies.Preset(a.Policy); a.Policy == "" || notPreset == nil {
		return nil
	}
	p, source, err := resolve.OpenPolicy(trust.Default(), a.Policy)
	if err != nil {
		return a.at.At("policy").Wrong(err)
	}
	a.Policy = ""
	a.Rules = &p
	if source != nil {
		a.RulesText = source.Now.Text
		a.Files = append(slices.Clip(a.Files), *source)
	}
	return nil
}
