package landing

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/daemon/proof"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// A shop is an operator's repository, with main checked out.
type shop struct {
	testing.TB
	Lander
	top string
	// tried counts the checks that ran.
	tried int
}

// newShop makes the first commit from what a script leaves.
func newShop(t testing.TB, script string) *shop {
	t.Helper()
	root := fspath.Real(t.TempDir())
	for name, value := range map[string]string{
		"HOME": root, "XDG_CONFIG_HOME": root + "/.config", "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": root + "/.gitconfig",
	} {
		t.Setenv(name, value)
	}
	s := &shop{TB: t, Lander: Lander{Dir: statedir.Dir(root + "/state")}, top: root + "/shop"}
	identity := "[user]\nname = Ada\nemail = ada@example.com\n"
	err := errors.Join(s.Dir.Make(), os.Mkdir(s.top, 0o777), os.WriteFile(root+"/.gitconfig", []byte(identity), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	s.sh("git init -q -b main; " + script + "; git add -A; git commit -qm first")
	return s
}

func (s *shop) sh(script string) string {
	s.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = s.top
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (s *shop) want(script, want string) {
	s.Helper()
	if got := s.sh(script); got != want {
		s.Errorf("%s:\n got %q\nwant %q", script, got, want)
	}
}

// work commits what a script does to the revision from, on the branch belay/NAME, and returns the job of landing that.
func (s *shop) work(name, from, script string) Job {
	s.Helper()
	names := strings.Fields(s.sh(`git rev-parse ` + from + `; git worktree add -q -B belay/` + name + ` ../agent ` + from + `
		(cd ../agent; ` + script + `; git add -A; git commit -qm "Work of ` + name + `") >/dev/null
		git worktree remove --force ../agent; git rev-parse belay/` + name))
	author := proof.Author{Author: evidence.Author{Agent: name, Runs: []evidence.AuthorRun{{Generation: 1}}}}
	return Job{
		LandRequest: api.LandRequest{Name: name},
		Clone:       spec.Clone{Repo: s.top, Sub: ".", Onto: "main", Commit: names[0]},
		Work:        names[1], AgentsCommit: names[1],
		Try:    s.try,
		Author: func() (proof.Author, error) { return author, nil },
	}
}

// try runs a check with no sandbox. The end-to-end tests cover the real one.
func (s *shop) try(ctx context.Context, commit, command string) (Verdict, error) {
	s.tried++
	dir := filepath.Join(s.TempDir(), "tree")
	s.sh("mkdir " + dir + "; git archive " + commit + " | tar x -C " + dir)
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Dir = dir
	out, _ := cmd.CombinedOutput()
	code := cmd.ProcessState.ExitCode()
	return Verdict{TurnCheck: run.TurnCheck{Command: command, ExitCode: &code, Passed: code == 0, Output: string(out)}}, nil
}

// everything is all that a landing could change of the user's: refs, index and files.
const everything = `git for-each-ref refs/heads; git ls-files -s; ls .git/*.lock 2>/dev/null || true
	find . -name .git -prune -o -type f -exec cksum {} + -o -print | sort`

// land wants an outcome. For any but a landing, it also wants nothing to change.
func (s *shop) land(job Job, want run.LandingOutcome) run.Landing {
	s.Helper()
	before := s.sh(everything)
	got := s.Land(s.Context(), job)
	if got.Outcome != want {
		s.Fatalf("the outcome is not %s: %+v", want, got)
	}
	if want != run.LandingDone {
		s.want(everything, before)
	}
	return got
}

func (s *shop) says(text, part string) {
	s.Helper()
	if !strings.Contains(text, part) {
		s.Errorf("%q lacks %q", text, part)
	}
}

// statement returns the payload of a commit's note.
func (s *shop) statement(commit string) string {
	s.Helper()
	return s.sh(`git notes --ref belay show ` + commit + ` | sed 's/.*"payload":"\([^"]*\)".*/\1/' | base64 -d`)
}
