package resolve

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/agent/toolchain"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
)

// findPrograms returns what the agent's program and those on its PATH need. It notes in the claims which of the paths
// the operator's own shell leads to.
func (c *capture) findPrograms(finder *toolchain.Finder) *toolchain.Needs {
	if c.ceiling != nil {
		tools := earlierPrograms(*c.ceiling, c.home)
		if len(c.ceiling.Optional) == 0 { // an earlier version of belay did not mark its toolchains
			found := finder.OnPath(c.secrets.Agent["PATH"], c.dir).Read
			tools.Read = slices.DeleteFunc(found, func(path string) bool { return !slices.Contains(c.ceiling.Read, path) })
		}
		return tools
	}
	tools := finder.OnPath(os.Getenv("PATH"), c.dir)
	c.claims.fromShell = slices.Clone(tools.Read)
	if path := c.secrets.Agent["PATH"]; path != os.Getenv("PATH") {
		tools = finder.OnPath(path, c.dir)
	}
	own := finder.Program(c.Program)
	clear(own.Refused) // consent deals with the agent's own program
	tools.Add(own)
	return tools
}

// earlierPrograms returns the tools of an earlier view, so that a restart or a manager's agent gets no others.
func earlierPrograms(v spec.View, home string) *toolchain.Needs {
	tools := &toolchain.Needs{Hide: v.Hide, Links: v.Links, HomeFiles: maps.Clone(v.HomeFiles)}
	for _, path := range v.Optional {
		if fspath.Real(path) == path {
			tools.Read = append(tools.Read, path)
		}
	}
	maps.DeleteFunc(tools.HomeFiles, func(name, _ string) bool { return !toolchain.OwnsHomeFile(name) })
	for name, target := range v.HomeLinks {
		if path := filepath.Join(home, name); spec.Under(target, v.Optional) && fspath.Real(path) == target {
			tools.InHome = append(tools.InHome, path)
		}
	}
	return tools
}

// takePrograms finishes a view that was made with the tools' paths among the Extra of the request asked.
func (c *capture) takePrograms(tools *toolchain.Needs, asked confine.ViewRequest) {
	v := &c.View
	named := realPaths(slices.Concat(asked.Read, []string{asked.Dir}, c.absolute(c.Harness.Read), c.Asked.Read))
	for _, path := range tools.Read {
		if slices.Contains(v.Read, path) && !spec.Under(path, named) {
			v.Optional = append(v.Optional, path)
		}
	}
	for _, path := range tools.Hide {
		onlyForTools := slices.Contains(v.Optional, spec.Nearest(path, slices.Concat(v.Read, v.Write)))
		if onlyForTools && v.Exposes(path) {
			v.Hide = append(v.Hide, path)
			c.Leave(spec.LeftOut{
				Kind: spec.LeftOutPath, Subject: path, Reason: "it lies among your programs, but is not one",
				Fix: spec.ReadFix(path, c.home), Quiet: true,
			})
		}
	}
	for link, target := range tools.Links {
		if v.Exposes(fspath.Real(link)) || c.leadsOn(link) {
			v.Links[link] = target
		}
	}
	for name, text := range tools.HomeFiles {
		c.writeInHome(name, text)
	}
	c.linkInHome(tools.InHome...)
	for name, value := range tools.Env {
		c.secrets.Agent[name] = cmp.Or(c.secrets.Agent[name], value)
	}
	c.noteMissingPrograms(tools)
}

// leadsOn reports whether a link leads to a folder above something that the view shows.
func (c *capture) leadsOn(link string) bool {
	dir := fspath.Real(link)
	return slices.ContainsFunc(c.View.Read, func(path string) bool { return fspath.Within(path, dir) })
}

// noteMissingPrograms notes the programs and the folders of PATH that will not work in the sandbox.
func (c *capture) noteMissingPrograms(tools *toolchain.Needs) {
	for _, path := range slices.Sorted(maps.Keys(tools.Refused)) {
		real := fspath.Real(path)
		inMissingFolder := tools.Refused[filepath.Dir(path)] != "" && !c.View.Exposes(filepath.Dir(path))
		if !fspath.Exists(real) || c.View.Exposes(real) || inMissingFolder {
			continue
		}
		c.Leave(spec.LeftOut{
			Kind: spec.LeftOutPath, Subject: path,
			Reason: fmt.Sprintf("an agent could have made or changed %s, so belay does not follow it", tools.Refused[path]),
			Fix:    "if you trust it, make it again while no agent runs, or name what it needs in [sandbox] read",
		})
	}
}
