package policies

import (
	"fmt"
	"slices"
	"strings"
)

// The names that sandbox.tools and sandbox.caches take.
var (
	toolNames  = []string{"go", "npm", "pnpm", "yarn", "pip", "uv", "cargo", "maven", "gradle", "netrc"}
	cacheNames = []string{"go", "npm", "yarn", "pip", "uv", "cargo", "maven", "gradle"}
)

// validateTools returns the first wrong entry of Tools or Caches, and its key.
func (s Sandbox) validateTools() (key string, err error) {
	for _, name := range s.Tools {
		if !slices.Contains(toolNames, name) {
			return "sandbox.tools", fmt.Errorf("%.40q is not a tool that belay knows: write any of %s",
				name, strings.Join(toolNames, ", "))
		}
	}
	const maxCaches = 64
	if len(s.Caches) > maxCaches {
		return "sandbox.caches", fmt.Errorf("a policy may have at most %d", maxCaches)
	}
	for _, name := range s.Caches {
		isPath := strings.HasPrefix(name, "/") || strings.HasPrefix(name, "~/")
		if !isPath && !slices.Contains(cacheNames, name) {
			return "sandbox.caches", fmt.Errorf(`%.40q is not a cache: write a path that starts with "/" or "~/", or any of %s`,
				name, strings.Join(cacheNames, ", "))
		}
	}
	return "", nil
}
