package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/gocache"
	"github.com/belay/belay/policies"
)

// planCaches returns the mounts of the view's caches, and notes how each is offered. It hides the host's /dev, so it
// comes after every other tree is copied.
func (s *setup) planCaches() (mounts []mount) {
	for _, cache := range s.View.Caches {
		tree, use, err := layer(cache, s.Layers)
		if err != nil {
			use = withoutLayer(cache, err.Error())
		}
		if use.Mode == run.CacheReadOnly {
			if tree, err = copyTree(cache.Path, unix.O_DIRECTORY, readOnly); err != nil {
				use.Mode = run.CacheCold
			}
		}
		if use.Mode != run.CacheCold {
			mounts = append(mounts, mount{target: cache.Path, tree: tree})
		}
		s.caches = append(s.caches, use)
	}
	return mounts
}

// withoutLayer says what is left of a cache that can have no layer over it.
func withoutLayer(cache spec.Cache, why string) run.CacheUse {
	use := run.CacheUse{Path: cache.Path, Mode: run.CacheCold, Why: why}
	if cache.Variable == spec.GoBuildCache || cache.Variable == spec.GoModuleCache {
		use.Mode = run.CacheReadOnly
	}
	return use
}

// planCachesWithoutMounts is planCaches below level full.
func (s *setup) planCachesWithoutMounts() {
	for _, cache := range s.View.Caches {
		use := withoutLayer(cache, fmt.Sprintf("level %s has no mounts", s.Level))
		if fd, err := openExact(cache.Path, unix.O_DIRECTORY); err != nil {
			use.Mode, use.Why = run.CacheCold, "it cannot be opened: "+err.Error()
		} else {
			_ = unix.Close(fd)
		}
		s.caches = append(s.caches, use)
	}
}

// allowCaches adds the Landlock rules for the caches. Only a layer may be written.
func (s *setup) allowCaches(r ruleset) (err error) {
	for _, use := range s.caches {
		switch {
		case use.Mode == run.CacheReadOnly:
			err = errors.Join(err, r.allow(mayRead, use.Path))
		case use.Mode != run.CacheCold && s.Level == policies.Full:
			err = errors.Join(err, r.allow(mayWrite, use.Path))
		}
	}
	return err
}

// pointAtCaches makes the agent's tools find the caches as init offers them, by links in the private home and by
// the variables that it returns.
func pointAtCaches(s Spec, inside Inside, uses []run.CacheUse) (map[string]string, error) {
	if len(s.View.Caches) == 0 || len(uses) != len(s.View.Caches) {
		return nil, nil
	}
	home, err := os.OpenRoot(s.Home)
	if err != nil {
		return nil, err
	}
	defer home.Close()
	env := map[string]string{}
	for i, cache := range s.View.Caches {
		switch mode := uses[i].Mode; {
		case mode == run.CacheReadOnly && cache.Variable == spec.GoBuildCache:
			env["GOCACHEPROG"] = gocache.Program(inside.Executable, cache.Path, filepath.Join(inside.Home, gocache.OwnBuilds))
		case mode == run.CacheReadOnly:
			gocache.LinkModules(home, cache.Path, s.View.Dir)
		case mode == run.CacheCold:
			if target, _ := home.Readlink(cache.InHome); target == cache.Path {
				_ = home.Remove(cache.InHome)
			}
		case cache.Variable != "":
			env[cache.Variable] = cache.Path
		case cache.InHome != "" && filepath.Join(inside.Home, cache.InHome) != cache.Path:
			if linkInHome(home, cache) != nil {
				uses[i].Mode, uses[i].Why = run.CacheCold, "something is in the way at ~/"+cache.InHome
			}
		}
	}
	return env, nil
}

// linkInHome replaces the cache that the agent may have had of its own.
func linkInHome(home *os.Root, cache spec.Cache) error {
	if target, _ := home.Readlink(cache.InHome); target == cache.Path {
		return nil
	}
	return errors.Join(
		home.MkdirAll(filepath.Dir(cache.InHome), 0o700),
		home.RemoveAll(cache.InHome),
		home.Symlink(cache.Path, cache.InHome),
	)
}

// FurnishHome writes more files to a private home, as Open does with the view's HomeFiles.
func FurnishHome(home string, files map[string]string) error { return furnishHome(home, files) }
