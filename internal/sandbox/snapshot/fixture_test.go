package snapshot

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// A fixture is a folder "work" and a run, both in a temporary folder.
type fixture struct {
	testing.TB
	base, work string
	dir        statedir.Run
	view       spec.View
}

// newFixture runs a script in an empty work folder.
func newFixture(t testing.TB, script string) *fixture {
	base := fspath.Real(t.TempDir())
	f := &fixture{TB: t, base: base, work: base + "/work", dir: statedir.Dir(base + "/state").Agent("dev").Run(1)}
	f.view = spec.View{Dir: f.work, Write: []string{f.work}}
	f.must(f.dir.Agent().State().Make())
	f.must(os.MkdirAll(string(f.dir), 0o700))
	f.must(os.Mkdir(f.work, 0o700))
	f.sh(script)
	return f
}

// commitAll waits for the clock, so that the index vouches for each file.
const commitAll = "\ngit init -qb main; sleep 0.02; git add -A; git commit -qm first\n"

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) sh(script string) string {
	f.Helper()
	cmd := exec.Command("bash", "-ec", script)
	cmd.Dir = f.work
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + f.base, "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=a",
		"GIT_AUTHOR_EMAIL=a@example.org", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.org",
	}
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		f.Fatalf("%s: %v\n%s%s", script, err, out, &complaint)
	}
	return strings.TrimSpace(string(out))
}

func (f *fixture) begin() {
	f.Helper()
	trust.AwaitClock(time.Now().Add(10 * time.Millisecond)) // so that no file is recent
	f.must(Begin(f.Context(), f.dir, f.view, false))
}

// turn runs a script as one turn.
func (f *fixture) turn(n int, script string) run.FilesChanged {
	f.Helper()
	f.must(StartTurn(f.Context(), f.dir, n, false))
	f.sh(script)
	e := EndTurn(f.Context(), f.dir, n)
	if e.Changes == nil {
		f.Fatal(e.Error)
	}
	return e
}

func (f *fixture) diff(o api.DiffOptions) run.Diff {
	f.Helper()
	d, err := Diff(f.Context(), f.dir, true, o)
	f.must(err)
	return d
}

// apply has git apply a patch in a folder beside work.
func (f *fixture) apply(d run.Diff, folder string) {
	f.Helper()
	f.must(os.WriteFile(filepath.Join(f.base, "patch"), d.Patch, 0o600))
	f.sh("cd ../" + folder + "; git apply ../patch")
}

// wantFiles compares with lines such as "modified a +1 -0".
func (f *fixture) wantFiles(c *run.Changes, want ...string) {
	f.Helper()
	var got []string
	for _, file := range c.Files {
		line := file.How + " " + file.Path
		if file.From != "" {
			line += " from " + file.From
		}
		if file.Added != nil {
			line += fmt.Sprintf(" +%d -%d", *file.Added, *file.Removed)
		}
		if file.Omitted != "" {
			line += ": " + file.Omitted
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		f.Errorf("the files are\n%q, want\n%q\nnotes: %q", got, want, c.Notes)
	}
}

func (f *fixture) wantNote(c *run.Changes, part string) {
	f.Helper()
	if !strings.Contains(strings.Join(c.Notes, "\n"), part) {
		f.Errorf("the notes are %q, want one with %q", c.Notes, part)
	}
}
