package resolve

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/usertools"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/policies"
)

// takeTools reads the settings and finds the caches that the policy names. They come from the operator's own files
// and shell, and never from the request, which an agent could have written. It needs the view.
func (c *capture) takeTools() error {
	wanted := c.Policy.Sandbox
	c.View.Caches, c.secrets.Tools = nil, nil
	if len(wanted.Tools)+len(wanted.Caches) == 0 {
		return nil
	}
	user := usertools.Current(c.ledger)
	user.Credentials, user.View = c.Policy.Credentials, c.View
	c.secrets.Tools = map[string]spec.ToolConfig{}
	var caches []spec.Cache
	for _, name := range usertools.Names() {
		settings, cached := slices.Contains(wanted.Tools, name), slices.Contains(wanted.Caches, name)
		if !settings && !cached {
			continue
		}
		found := user.Read(name)
		if settings {
			c.secrets.Tools[name] = found.Settings
			c.takeToolNotes(found)
		}
		if cached {
			caches = append(caches, found.Caches...)
		}
	}
	return c.takeCaches(append(caches, c.cachesByPath()...), user)
}

// takeToolNotes takes a tool's certificates, and what it leaves out.
func (c *capture) takeToolNotes(found usertools.Found) {
	c.LeftOut = slices.DeleteFunc(slices.Clone(c.LeftOut), func(l spec.LeftOut) bool {
		_, replaced := found.Settings.Env[strings.TrimPrefix(l.Subject, loginIn)]
		return replaced || l.Fix == usertools.SetupFix && slices.ContainsFunc(found.Sources, func(source string) bool {
			return strings.HasSuffix(l.Subject, " in "+source) // from before a restart
		})
	})
	c.Leave(found.LeftOut...)
	for variable, path := range found.Authorities {
		c.toolAuthorities = append(c.toolAuthorities, path)
		if os.Getenv(variable) != "" || c.secrets.Agent[variable] != "" {
			continue
		}
		if err := c.offerAuthority(path); err != nil {
			c.Leave(spec.LeftOut{Kind: spec.LeftOutConfig, Subject: path, Reason: err.Error()})
		} else {
			c.secrets.Agent[variable] = path
		}
	}
}

// cachesByPath returns the caches that the policy gives by path, and that exist.
func (c *capture) cachesByPath() (caches []spec.Cache) {
	for _, name := range c.Policy.Sandbox.Caches {
		path := c.absolute([]string{name})[0]
		if !strings.Contains(name, "/") || !fspath.MayExist(path) {
			continue
		}
		cache := spec.Cache{Name: name, Path: path}
		if rest, inHome := strings.CutPrefix(path, c.home+"/"); inHome {
			cache.InHome = rest
		}
		caches = append(caches, cache)
	}
	return caches
}

// takeCaches adds the caches to the view. A cache is only for speed, so one that cannot be shared is left out.
func (c *capture) takeCaches(caches []spec.Cache, user usertools.User) error {
	if len(caches) == 0 {
		return nil
	}
	private := c.private()
	for _, file := range user.SecretFiles() {
		private = append(private, confine.Private{Path: file, What: "a place for secrets"})
	}
	for _, cache := range caches {
		if err := c.ledger.Check(cache.Path); err != nil {
			return fmt.Errorf("cannot share the cache %s: %w", cache.Path, err)
		}
		real, err := confine.Shareable(cache.Path, private)
		if err == nil {
			err = c.checkCache(real)
		}
		if err != nil {
			c.Leave(spec.LeftOut{Kind: spec.LeftOutPath, Subject: "the cache " + user.Short(cache.Path), Reason: err.Error()})
			continue
		}
		cache.Path = real
		c.View.Caches = append(c.View.Caches, cache)
	}
	return nil
}

// checkCache refuses a cache whose layer would change what the rest of the view allows.
func (c *capture) checkCache(real string) error {
	overlaps := func(path string) bool { return fspath.Within(path, real) || fspath.Within(real, path) }
	info, err := os.Stat(real)
	switch {
	case err != nil || !info.IsDir():
		return errors.New("it is not a folder")
	case slices.ContainsFunc(append([]string{c.View.Dir}, c.View.Write...), overlaps):
		return errors.New("it overlaps the agent's directory or a path that the agent may write")
	case c.hidesPartOf(real):
		return errors.New("it overlaps a hidden path")
	case slices.ContainsFunc(c.View.Caches, func(other spec.Cache) bool { return overlaps(other.Path) }):
		return errors.New("it overlaps another cache")
	}
	return nil
}

// hidesPartOf reports whether a hidden path, or a pattern of the policy, could lie in a cache or above it.
func (c *capture) hidesPartOf(cache string) bool {
	hidden := slices.Clone(c.View.Hide)
	for _, p := range c.View.HidePatterns {
		plain := p.Parts
		if i := slices.IndexFunc(plain, func(part string) bool { return strings.ContainsAny(part, `*?[\`) }); i >= 0 {
			plain = plain[:i]
		}
		hidden = append(hidden, fspath.Real(filepath.Join(p.Dir, filepath.Join(plain...))))
	}
	return slices.ContainsFunc(hidden, func(path string) bool {
		return fspath.Within(path, cache) || fspath.Within(cache, path)
	})
}

// keepTools is takeTools for settings that come from an earlier launch, or from a manager. It gives what the policy
// still names, and reads nothing.
func (c *capture) keepTools(view spec.View, secrets spec.Secrets) {
	wanted := c.Policy.Sandbox
	c.View.Caches = slices.DeleteFunc(slices.Clone(view.Caches), func(cache spec.Cache) bool {
		return !slices.Contains(wanted.Caches, cache.Name) || c.hidesPartOf(cache.Path)
	})
	c.secrets.Tools = maps.Clone(secrets.Tools)
	maps.DeleteFunc(c.secrets.Tools, func(name string, _ spec.ToolConfig) bool {
		return !slices.Contains(wanted.Tools, name)
	})
}

// retakeTools reads the tools again only if the policy has gained something for them since the earlier launch.
func (c *capture) retakeTools(earlier spec.Resolved, secrets spec.Secrets) error {
	had, wanted := earlier.Built, c.Policy.Sandbox
	gained := slices.ContainsFunc(wanted.Tools, func(name string) bool { return !slices.Contains(had.Tools, name) }) ||
		slices.ContainsFunc(wanted.Caches, func(name string) bool { return !slices.Contains(had.Caches, name) })
	if gained || gainsCredential(earlier.Policy, c.Policy) {
		return c.takeTools()
	}
	c.keepTools(earlier.View, secrets)
	return nil
}

// gainsCredential reports whether a policy has a new credential, which the settings of its tools may refer to.
func gainsCredential(earlier, now policies.Policy) bool {
	for name := range now.Credentials {
		if _, had := earlier.Credentials[name]; !had {
			return len(now.Sandbox.Tools) > 0
		}
	}
	return false
}

func (d delegation) tools() error {
	d.keepTools(d.manager.View, d.managerSecrets)
	return nil
}
