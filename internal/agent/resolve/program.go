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

	"github.com/belay/belay/internal/agent/toolchain"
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

func findInstallation(ledger trust.Ledger, finder *toolchain.Finder, program, path string) (found installation) {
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
		needed := finder.Package(program)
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

// interpreter returns the executable that a script's first line names, or "".
func interpreter(script, path string) string {
	f, err := nolink.OpenRegular(script)
	if err != nil {
		return ""
	}
	defer f.Close()
	first, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	name := toolchain.Interpreter(first)
	candidates := []string{name}
	if name != "" && !strings.Contains(name, "/") {
		for _, dir := range filepath.SplitList(path) {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(candidate) {
			return candidate
		}
	}
	return ""
}
