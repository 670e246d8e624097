package git

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// maxTracking is the most text that an agent's changes may bring a repository's config to.
const maxTracking = maxText / 4

// refName admits the usual names of branches, in any script, and nothing that git reads as an option or a refspec.
var refName = lazy.Regexp(`^[\pL\pN_][\pL\pN\pM_./+#@=,()-]{0,250}$`)

// harmlessChanges returns those of the keys whose values in own can go to the operator's config, real. They say
// which remote branch a branch tracks. They run nothing, and leave `git push` going where it goes with no tracking.
func harmlessChanges(real, own configText, keys []string, pushesToUpstream bool) []string {
	routes := routing{remotes: real.remotes(), pushesToUpstream: pushesToUpstream}
	routes.fixed = len(real.values["remote.pushdefault"]) > 0
	for _, s := range real.values["push.default"] {
		routes.pushesToUpstream = routes.pushesToUpstream || s.value == "upstream" || s.value == "tracking"
	}
	harmless := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		section, branch, name := setting{key: key}.split()
		if section != "branch" || !refName().MatchString(branch) || !routes.plain(real, branch) {
			return true
		}
		isRebase := name == "rebase" && !slices.ContainsFunc(own.values[key], func(s setting) bool {
			return !slices.Contains([]string{"true", "false", "merges"}, s.value)
		})
		return name != "remote" && name != "merge" && !isRebase || !routes.plain(own, branch)
	})
	if len(real.with(own, harmless).text) > max(maxTracking, len(real.text)) {
		return nil
	}
	return harmless
}

// routing is what, beside a branch's own settings, decides where the operator's push goes.
type routing struct {
	remotes []string
	// fixed means that remote.pushDefault chooses the remote, whatever a branch tracks.
	fixed            bool
	pushesToUpstream bool
}

// plain reports whether a branch's tracking, in a file, sends a push where it would go without.
func (r routing) plain(c configText, branch string) bool {
	remotes, merges := c.values["branch."+branch+".remote"], c.values["branch."+branch+".merge"]
	if len(remotes) > 1 || len(merges) > 1 {
		return false
	}
	for _, remote := range remotes {
		isDefault := remote.value == "origin" || len(r.remotes) == 1
		if !slices.Contains(r.remotes, remote.value) || !isDefault && !r.fixed {
			return false
		}
	}
	for _, merge := range merges {
		tracked, isBranch := strings.CutPrefix(merge.value, "refs/heads/")
		if !isBranch || !refName().MatchString(tracked) || r.pushesToUpstream && tracked != branch {
			return false
		}
	}
	return true
}

// remotes returns the names of the remotes that have a URL.
func (c configText) remotes() (names []string) {
	for key := range c.values {
		if section, remote, name := (setting{key: key}).split(); section == "remote" && name == "url" {
			names = append(names, remote)
		}
	}
	return names
}
