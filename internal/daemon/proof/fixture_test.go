package proof

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/policies"
)

// A project is a real repository, whose main branch starts with the commit root.
type project struct {
	*testing.T
	dir, root string
	repo      *git.Repo
	key       sign.Key
}

func newProject(t *testing.T, initFlags ...string) *project {
	p := &project{T: t, dir: fspath.Real(t.TempDir()), key: newKey(t)}
	p.git(append([]string{"init", "-q", "-b", "main"}, initFlags...)...)
	p.root = p.commit("README", "shop\n")
	p.open()
	return p
}

func newKey(t *testing.T) sign.Key {
	return must(sign.Create(filepath.Join(t.TempDir(), "key")))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (p *project) open() {
	p.repo = must(git.Store("").Open(p.dir))
	p.Cleanup(p.repo.Close)
}

func (p *project) git(args ...string) string {
	p.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Ann", "-c", "user.email=ann@example.org"}, args...)...)
	cmd.Dir = p.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("git %s: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// commit commits one file on the branch that is checked out.
func (p *project) commit(name, text string) string {
	p.Helper()
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		p.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		p.Fatal(err)
	}
	p.git("add", "-A")
	p.git("commit", "-qm", "Write "+name)
	return p.git("rev-parse", "HEAD")
}

// work commits one file on top of a commit, and leaves main checked out.
func (p *project) work(from, name, text string) string {
	p.git("checkout", "-q", "--detach", from)
	defer p.git("checkout", "-q", "main")
	return p.commit(name, text)
}

// change is what landing a commit on main would do.
func (p *project) change(work string) Change {
	head := must(p.repo.Ref("refs/heads/main"))
	return Change{Parent: head, Work: work, Tree: must(p.repo.Merge(p.Context(), head, work))}
}

// land merges new work into main with a statement, and returns the merge commit.
func (p *project) land(a Author, file string, check *evidence.LandingCheck) string {
	p.Helper()
	c := p.change(p.work(p.root, file, file))
	l := evidence.Landing{Branch: "main", Work: c.Work, Tree: c.Tree, Check: check}
	l.Governance = must(Admit(p.Context(), p.repo, a, c))
	l.Commit = must(p.repo.Commit(p.Context(), git.Commit{
		Tree: c.Tree, Parents: []string{c.Parent, c.Work}, Message: "Land " + file,
	}))
	must(Attach(p.Context(), p.repo, p.key, a, l))
	p.git("merge", "-q", "--ff-only", l.Commit)
	return l.Commit
}

// clone makes a fresh clone, without the notes.
func (p *project) clone(flags ...string) *project {
	c := &project{T: p.T, dir: fspath.Real(p.TempDir()), root: p.root, key: p.key}
	c.git(append([]string{"clone", "-q", "file://" + p.dir, "."}, flags...)...)
	c.open()
	return c
}

func (p *project) fetchNotes() { p.git(strings.Fields(fetchNotes)[1:]...) }

func (p *project) verify(revisions string) ([]Finding, error) {
	return Verify(p.Context(), p.repo, revisions, Demands{Keys: []evidence.PublicKey{p.key.Public()}})
}

func passed() *evidence.LandingCheck {
	return &evidence.LandingCheck{Command: "make test", Passed: true}
}

// cart is an author with one run.
func cart(rules policies.Land, scope ...string) Author {
	return Author{Author: evidence.Author{
		Agent: "cart", Usage: run.Spend{{Model: "m", Input: 5, USD: new(0.5)}}, CostUSD: new(0.5),
		Runs: []evidence.AuthorRun{{Generation: 1, Grants: evidence.RunGrants{Land: rules, WriteScope: scope}}},
	}}
}

func anyone() Author { return cart(policies.Land{}, ".") }
