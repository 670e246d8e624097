package resolve

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
)

// findProgram looks a bare name up on PATH, and any other in the agent's directory.
func (c *capture) findProgram() (err error) {
	name := c.Command[0]
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name = filepath.Join(c.dir, name)
	}
	c.Program, err = exec.LookPath(name)
	if err == nil {
		if info, _ := os.Stat(c.Program); info != nil && info.Mode().IsRegular() {
			return nil
		}
		err = nolink.ErrSpecial
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return hint.With(fmt.Errorf("cannot run %q: %w", c.Command[0], err),
		"name an executable that is on PATH, or give its path")
}

// An installation is what a program needs in order to run: its own files,
// those of each link on the way to it, and those of its interpreter.
type installation struct {
	paths []string
	// certain are those of the paths that no agent could have chosen.
	certain []string
	// sources are the links and programs that were read to find them.
	sources []spec.Source
}

// maxHops is how many links and interpreters may lie between a command and the program that runs.
const maxHops = 16

func findInstallation(ledger trust.Ledger, program, path, home string) (found installation) {
	steered := false
	read := func(path string) {
		source := ledger.Describe(path)
		found.sources = append(found.sources, source)
		steered = steered || source.Agents != nil
	}
	for hops := 0; program != "" && hops < maxHops; hops++ {
		// The path is not cleaned first: the kernel follows a link before it applies a ".." after it.
		dir, name := filepath.Split(program)
		links := map[string]string{}
		dir, err := fspath.Resolve(dir, links)
		if err != nil {
			break
		}
		for _, link := range slices.Sorted(maps.Keys(links)) {
			read(link)
		}
		program = filepath.Join(dir, name)
		target, notLink := os.Readlink(program)
		needed := surroundings(ledger, program, home)
		if !steered {
			found.certain = append(found.certain, needed...)
		}
		if !steered && notLink != nil {
			found.certain = append(found.certain, program)
		}
		found.paths = slices.Concat(found.paths, needed, []string{program})
		read(program)
		switch {
		case notLink != nil:
			program = interpreter(program, path)
		case filepath.IsAbs(target):
			program = target
		default:
			program = dir + "/" + target
		}
	}
	return found
}

// surroundings returns the package that a file belongs to. Of a prefix it takes
// only the folders that hold code, since a prefix may be a project or ~/.local.
func surroundings(ledger trust.Ledger, file, home string) (paths []string) {
	if before, _, ok := strings.Cut(file, "/node_modules/"); ok {
		return []string{before + "/node_modules"}
	}
	if root, _ := managerOf(ledger, file); root != "" {
		return []string{root}
	}
	dir := filepath.Dir(file)
	prefix := filepath.Dir(dir)
	if filepath.Base(dir) != "bin" || prefix == fspath.Real(home) {
		return nil
	}
	parts := []string{"bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg"}
	if filepath.Base(prefix) != ".local" {
		parts = append(parts, "share", "ssl")
	}
	for _, part := range parts {
		// A link could have been planted by an agent that once wrote here.
		if info, err := os.Lstat(filepath.Join(prefix, part)); err == nil && info.Mode()&os.ModeSymlink == 0 {
			paths = append(paths, filepath.Join(prefix, part))
		}
	}
	return paths
}

// interpreter returns the executable that a script's first line names, or "".
func interpreter(script, path string) string {
	f, err := nolink.OpenRegular(script)
	if err != nil {
		return ""
	}
	defer f.Close()
	first, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	line, ok := strings.CutPrefix(first, "#!")
	words := strings.Fields(line)
	if !ok || len(words) == 0 {
		return ""
	}
	candidates := words[:1]
	isProgram := func(w string) bool { return w[0] != '-' && !strings.Contains(w, "=") }
	if i := slices.IndexFunc(words[1:], isProgram); i >= 0 && filepath.Base(words[0]) == "env" {
		candidates = nil
		for _, dir := range filepath.SplitList(path) {
			candidates = append(candidates, filepath.Join(dir, words[1+i]))
		}
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(candidate) {
			return candidate
		}
	}
	return ""
}
