package confine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
)

// system is what every agent may read.
var system = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt",
	"/nix/store", "/run/current-system", "/sys/devices/system/cpu",
}

// Private is a path that no agent may see.
type Private struct {
	Path string
	// What completes "it holds ...".
	What string
	// Fix, if set, is the hint for a path that holds it.
	Fix string
	// Shareable means that a path below it may be given on purpose.
	Shareable bool
	// Hideable means that a path above it may be given, with this one hidden.
	Hideable bool
}

// ViewRequest lists what a View should hold. All its paths are absolute.
type ViewRequest struct {
	Dir         string
	Read, Write []string
	// Extra are read paths that are left out if they are missing or private.
	Extra []string
	// Hide are paths with no links, inside the others.
	Hide    []string
	Private []Private
	// Scratch asks for those of the host's /tmp and /dev/shm that hold nothing private.
	Scratch bool
}

// NewView resolves a ViewRequest, and refuses one that would expose a private path.
func NewView(w ViewRequest) (spec.View, error) {
	v := spec.View{Links: map[string]string{}, Hide: slices.Clone(w.Hide)}
	private := slices.Clone(w.Private)
	for i, p := range private {
		private[i].Path = fspath.Real(p.Path)
	}
	var err error
	v.Dir, err = grant(&v, w.Dir, private)
	if err != nil {
		return spec.View{}, hint.With(fmt.Errorf("cannot use %s as the agent's directory: %w", w.Dir, err),
			"%s", cmp.Or(hint.Of(err), "cd to a project's directory, or name one with --dir"))
	}
	v.Read = []string{v.Dir}
	for _, list := range []struct {
		verb  string
		given []string
		into  *[]string
	}{{"write", w.Write, &v.Write}, {"read", w.Read, &v.Read}} {
		for _, given := range list.given {
			path, err := grant(&v, given, private)
			if err != nil {
				return spec.View{}, hint.With(fmt.Errorf("cannot let the agent %s %s: %w", list.verb, given, err),
					"under [sandbox] %s, name existing paths that hold only what the agent needs", list.verb)
			}
			*list.into = append(*list.into, path)
		}
	}
	if err := checkLinks(v, slices.Concat(w.Write, w.Read)); err != nil {
		return spec.View{}, err
	}
	// Read paths that the policy names stay read-only inside a writable one; the rest do not.
	v.Read = slices.DeleteFunc(v.Read, func(p string) bool {
		return slices.Contains(v.Write, p) || p == v.Dir && spec.Under(p, v.Write)
	})
	for _, given := range system {
		path, err := fspath.Resolve(given, v.Links)
		if err == nil && !spec.Under(path, v.Write) && !spec.Under(path, v.Read) {
			v.Read = append(v.Read, path)
		}
	}
	for _, given := range w.Extra {
		path, err := grant(&v, given, private)
		if err == nil && (!v.Exposes(path) || covered(path, private) && !spec.Under(path, v.Write)) {
			v.Read = append(v.Read, path)
		}
	}
	if w.Scratch {
		v.Scratch = shareableScratch(private)
	}
	for _, p := range private {
		if _, err := os.Stat(p.Path); err == nil && v.Exposes(p.Path) && !slices.Contains(system, p.Path) {
			v.Hide = append(v.Hide, p.Path)
		}
	}
	for _, list := range []*[]string{&v.Read, &v.Write, &v.Hide} {
		slices.Sort(*list)
		*list = slices.Compact(*list)
	}
	return v, nil
}

// shareableScratch returns those of the host's scratch folders that a policy could name under write.
func shareableScratch(private []Private) (paths []string) {
	for _, given := range []string{"/tmp", "/dev/shm"} {
		if path, err := grant(&spec.View{Links: map[string]string{}}, given, private); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// checkLinks refuses a path that leaves the write paths by a link in one, which an earlier run could have planted.
func checkLinks(v spec.View, given []string) error {
	for _, name := range given {
		links := map[string]string{}
		path, _ := fspath.Resolve(name, links)
		for link := range links {
			if dir := spec.Nearest(link, v.Write); dir != "" && !fspath.Within(path, dir) {
				err := fmt.Errorf("cannot share %s: the agent can change the link %s, which leads to %s", name, link, path)
				return hint.With(err, "if that is the path you mean, name it in the policy")
			}
		}
	}
	return nil
}

// covered reports whether path would vanish if a private path were hidden.
func covered(path string, private []Private) bool {
	return slices.ContainsFunc(private, func(p Private) bool {
		return fspath.Within(path, p.Path) && spec.Under(p.Path, system)
	})
}

// grant returns the real path of given, and notes the links on the way in v. It refuses a private path.
func grant(v *spec.View, given string, private []Private) (string, error) {
	path, err := fspath.Resolve(given, v.Links)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", pathErr.Err
	} else if err != nil {
		return "", err
	}
	for _, p := range private {
		switch {
		case path == p.Path:
			return "", fmt.Errorf("it is %s", p.What)
		case fspath.Within(p.Path, path) && !p.Hideable:
			return "", hint.With(fmt.Errorf("it holds %s, %s", p.What, p.Path), "%s", p.Fix)
		case fspath.Within(path, p.Path) && !p.Shareable:
			return "", fmt.Errorf("it is inside %s, %s", p.What, p.Path)
		}
	}
	if fspath.Within(path, "/proc") || path == "/dev" || path == "/" {
		return "", errors.New("it holds the host's processes or devices")
	}
	return path, nil
}
