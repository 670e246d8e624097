package git

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// When a filter fails, git stores the file unfiltered, unless the filter is marked as required. A filter that works
// outside may lack its program or its key in a sandbox, so there every filter is required.

// filterNames returns the filters that have a command.
func (c *carrier) filterNames() (names []string) {
	for _, e := range c.effective {
		section, filter, name := e.split()
		isCommand := section == "filter" && name != "required" && e.value != ""
		if isCommand && e.label() == e.key && !slices.Contains(names, filter) {
			names = append(names, filter)
		}
	}
	return names
}

// filterDefaults go before the user's settings. A required filter needs a command for both directions, so one that
// has only one gets cat for the other. A command that was left out gets none, and git then refuses the file.
func (c *carrier) filterDefaults() (all []setting) {
	for _, filter := range c.filterNames() {
		prefix := "filter." + filter + "."
		for _, direction := range []string{"clean", "smudge"} {
			if c.last(prefix+"process").value == "" && !c.alwaysSet(prefix+direction) {
				all = append(all, setting{key: prefix + direction, value: "cat"})
			}
		}
	}
	return all
}

func (c *carrier) alwaysSet(key string) bool {
	return slices.ContainsFunc(c.effective, func(e entry) bool { return e.key == key && e.applies == always })
}

// requiredFilters go after the user's settings.
func (c *carrier) requiredFilters() (all []setting) {
	for _, filter := range c.filterNames() {
		if key := "filter." + filter + ".required"; !c.last(key).on() {
			all = append(all, setting{key: key, value: "true"})
		}
	}
	return all
}

// noteMissingLFSHook mentions that a push would send pointers without their files. Outside, LFS adds its hook at
// first use. It cannot do that to guarded hooks, and does not say so.
func (c *carrier) noteMissingLFSHook() {
	if c.repo.gitDir == "" || !slices.Contains(c.filterNames(), "lfs") {
		return
	}
	hooks := expandHome(cmp.Or(c.last("core.hookspath").value, c.repo.common+"/hooks"), c.Home)
	if fspath.Exists(fspath.From(c.repo.top, hooks) + "/pre-push") {
		return
	}
	inUse := strings.Contains(string(readStart(c.repo.top+"/.gitattributes", maxText)), "filter=lfs")
	c.LeftOut = append(c.LeftOut, spec.LeftOut{
		Kind: spec.LeftOutGit, Subject: "LFS's pre-push hook", Quiet: !inUse, Public: true, OnlyAtFull: true,
		Reason: "the repository lacks it and level full cannot add it, so git push sends no LFS files",
		Fix:    "run git lfs install there yourself; the agent can run git lfs push",
	})
}
