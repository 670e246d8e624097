package work

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/testing/testenv"
)

func TestAStartHasAllTheWorkThatIsNeeded(t *testing.T) {
	testenv.Program(t, "git")
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", `git config --global user.name N
		git config --global user.email n@example.org; git init -q -b main; git commit -q --allow-empty -m base
		git rev-parse HEAD
		for pair in a/a b/b clash/a; do
			git checkout -qb belay/${pair%/*} main; echo $pair > ${pair#*/}; git add .; git commit -qm x; git rev-parse HEAD
		done
		git checkout -q main; git merge -q --squash belay/a >/dev/null
		git commit -qm "Land a" -m "Belay-Work: $(git rev-parse belay/a)"; echo later >a; git commit -qam later
		git rev-parse HEAD
		git commit -q --allow-empty -m Forged -m "Belay-Work: $(git rev-parse belay/b)"; git rev-parse HEAD`)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + t.TempDir()}
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	commits := strings.Fields(string(out))
	base, a, b, clash := commits[0], commits[1], commits[2], commits[3]
	repo, err := git.Store(t.TempDir()).Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer repo.Close()

	if start, err := Start(t.Context(), repo, base, []string{a, base}); start != a {
		t.Errorf("one need gives %s: %v", start, err)
	}
	both, err := Start(t.Context(), repo, base, []string{a, b})
	files, _ := repo.Output(t.Context(), "ls-tree", "--name-only", both)
	if again, _ := Start(t.Context(), repo, base, []string{a, b, a}); files != "a\nb" || again != both {
		t.Errorf("two needs give %s and then %s, with %q: %v", both, again, files, err)
	}
	if start, err := Start(t.Context(), repo, commits[4], []string{a}); start != commits[4] {
		t.Errorf("a need that was squashed, and edited since, gives %s: %v", start, err)
	}
	start, err := Start(t.Context(), repo, base, []string{commits[5], b})
	if files, _ := repo.Output(t.Context(), "ls-tree", "--name-only", start); files != "a\nb" {
		t.Errorf("after a need that only claims to have another, the start has %q: %v", files, err)
	}
	_, err = Start(t.Context(), repo, base, []string{a, clash})
	if !errors.As(err, new(*git.ConflictError)) || !strings.Contains(err.Error(), "the work of clash") {
		t.Errorf("a conflict gives %v", err)
	}
}
