package resolve

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// linkInHome puts each of these paths that lies in the operator's home at the same place in the agent's home.
// It skips a path that the view does not expose, so call it after makeView.
func (c *capture) linkInHome(paths ...string) {
	for _, path := range paths {
		name, inHome := strings.CutPrefix(path, filepath.Clean(c.home)+"/")
		real := fspath.Real(path)
		if !inHome || !c.View.Exposes(real) {
			continue
		}
		if c.View.HomeLinks == nil {
			c.View.HomeLinks = map[string]string{}
		}
		c.View.HomeLinks[name] = real
	}
	c.View.HomeOwn = nil
	if len(c.View.HomeLinks) > 0 {
		c.View.HomeOwn = c.harnessFiles()
	}
}

// harnessFiles returns the names in the private home that the harness profile writes, or keeps a login in.
func (c *capture) harnessFiles() []string {
	names := slices.Clone(c.Harness.Logins)
	for _, file := range c.Harness.Launch.Files {
		names = append(names, filepath.Clean(file.Path))
	}
	return names
}

// policyPathsInHome returns the policy's read and write paths, but for those given from the agent's directory.
func (c *capture) policyPathsInHome() []string {
	isRelative := func(path string) bool { return !filepath.IsAbs(path) && !strings.HasPrefix(path, "~/") }
	return c.absolute(slices.DeleteFunc(slices.Concat(c.Policy.Sandbox.Read, c.Policy.Sandbox.Write), isRelative))
}

// writeInHome has a file written to the agent's home at each start. Call it after makeView.
func (c *capture) writeInHome(name, text string) {
	if c.View.HomeFiles == nil {
		c.View.HomeFiles = map[string]string{}
	}
	c.View.HomeFiles[name] = text
}
