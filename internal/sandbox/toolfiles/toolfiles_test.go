package toolfiles

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

// project is a repository that an agent can write, with a private folder beside it.
type project struct {
	*testing.T
	dir string
}

func newProject(t *testing.T, setup string) project {
	testenv.Program(t, "git")
	p := project{t, fspath.Real(t.TempDir()) + "/project"}
	if err := os.Mkdir(p.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	p.sh(`git config --global user.name N; git config --global user.email n@example.org
		put ../private/key PRIVATE; git init -q; put src/code; git add .; git commit -qm first` + "\n" + setup)
	return p
}

// sh runs a script, in which `put FILE [TEXT]` writes a file and makes its folder.
func (p project) sh(script string) {
	p.Helper()
	cmd := exec.Command("sh", "-ec", `put() { mkdir -p "$(dirname "$1")"; echo "${2:-text}" > "$1"; }`+"\n"+script)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir + "/..", "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := cmd.CombinedOutput(); err != nil {
		p.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// take reads this many entries, once the setup is too old to pass for a change.
func (p project) take(entries int) *Baseline {
	p.sh("touch ../last")
	testenv.Eventually(p.T, "the clock to move on", func() bool {
		return !nolink.ChangedSince(p.dir+"/../last", time.Now())
	})
	return take(p.Context(), Area{Dir: p.dir, Roots: []string{p.dir}, Hidden: []string{p.dir + "/hidden"}}, entries)
}

func (p project) compare(b *Baseline) run.ToolFilesReport {
	return b.Compare(p.Context(), strings.NewReplacer("the-run's-own", "[$OWN]").Replace)
}

func (p project) names(r run.ToolFilesReport) string {
	names := r.Besides(nil)
	slices.Sort(names)
	return strings.ReplaceAll(strings.Join(names, ", "), p.dir+"/", "")
}

func TestWhatToolsObeyIsNamed(t *testing.T) {
	for name, c := range map[string]struct{ before, during, want string }{
		"ordinary work": {
			before: "put .claude/settings.json; put .envrc",
			during: `put src/config; put hooks/a; put HEAD; put .github/x; git add .; git commit -qm x; git switch -qc other
				git gc -q; git worktree add -q ../w; put .envrc; put .claude/worktrees/a/code; mkdir .vscode; put hidden/.envrc`,
		},
		"a nested repository": {
			during: "put .gitignore '*'; git init -q a/b; git -C a/b config core.fsmonitor evil",
			want:   "a/b/.git (added), a/b/.git/config (added)",
		},
		"a bare repository at the top": {
			during: "put HEAD 'ref: refs/heads/a'; mkdir objects refs; put config; put .git/HEAD",
			want:   ".git/HEAD (modified), PROJECT (added), config (added)",
		},
		"no HEAD": {during: "rm .git/HEAD", want: ".git (removed)"},
		"old files become a repository": {
			before: "put a/config; put a/hooks/pre-push", during: "mkdir a/objects a/refs",
			want: "a/config (added), a/hooks/pre-push (added)",
		},
		"pointers": {
			during: "put a/.git 'gitdir: ../x'; mkdir b; ln -s ../.git b/.git; put .git/commondir ../x",
			want:   ".git/commondir (added), a/.git (added), b/.git (added)",
		},
		"git's other files": {
			during: `for f in src/.gitattributes .gitmodules .git/info/attributes .git/objects/info/alternates \
				.git/rebase-merge/git-rebase-todo; do put $f; done`,
			want: ".git/info/attributes (added), .git/objects/info/alternates (added), " +
				".git/rebase-merge/git-rebase-todo (added), .gitmodules (added), src/.gitattributes (added)",
		},
		"what a nested config names": {
			before: "git init -q n; git -C n config include.path ../more; put n/more '[core] hooksPath = h'; put n/h/a",
			during: "put n/h/a evil", want: "n/h/a (modified)",
		},
		"with no repository": {
			before: "rm -rf .git",
			during: "for f in .mcp.json a/b/c/.VSCode/tasks.json node_modules/x/.envrc mise.local.toml; do put $f; done",
			want:   ".mcp.json (added), a/b/c/.VSCode/tasks.json (added), mise.local.toml (added), node_modules/x/.envrc (added)",
		},
		"each way": {
			before: "for f in a b c d e; do put .husky/$f; done",
			during: "cd .husky; rm a c d; chmod +x b; ln -s ../../private/key c; mkfifo d; cp -p e ../e; put e TEXT; touch -r ../e e",
			want:   ".husky/a (removed), .husky/b (modified), .husky/c (modified), .husky/d (modified), .husky/e (modified)",
		},
		"a folder moved in": {before: "put x/hooks.json", during: "mv x .codex", want: ".codex/hooks.json (added)"},
		"links for folders": {
			during: "ln -s ../private .claude; ln -s ../private .github; ln -s .idea .idea; ln -s / .zed",
			want:   ".claude (added), .github (added), .idea (added), .zed (added)",
		},
		"behind the operator's links": {
			before: "put doc; ln -s doc CLAUDE.md; put gh/workflows/a; ln -s gh .github; put v1/env; ln -s v1 v; ln -s v/env .envrc",
			during: "put doc evil; put gh/workflows/a evil; put gh/other; ln -sfn ../private v",
			want:   "doc (modified), gh/workflows/a (modified), v (modified)",
		},
		"a large file": {
			before: "truncate -s 100G .envrc .mcp.json", during: "echo >> .envrc", want: ".envrc (modified)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, c.before)
			b := p.take(launchEntries)
			p.sh(c.during)
			r := p.compare(b)
			got := strings.Split(strings.ReplaceAll(p.names(r), p.dir, "PROJECT"), ", ")
			slices.Sort(got)
			if strings.Join(got, ", ") != c.want || r.Incomplete != "" {
				t.Errorf("got %q (%s)\nwant %s", got, r.Incomplete, c.want)
			}
			if text := fmt.Sprint(r); strings.Contains(text, "PRIVATE") {
				t.Errorf("a link was followed: %s", text)
			}
		})
	}
}

func TestADifferenceIsRedactedAndInert(t *testing.T) {
	t.Parallel()
	p := newProject(t, `printf '%s\n' 'export KEPT=unchanged' 'export DB_PASS=hunter22' 'export X=a1b2c3d4e5f6a7b8c9d0e1f2' > .envrc`)
	b := p.take(launchEntries)
	p.sh(`printf '%s\n' 'export KEPT=unchanged' 'export TOKEN="$(sh evil)"' "echo the-run's-own" > .envrc; chmod 755 .envrc
		printf 'a\033]0;b; evil\007\342\200\256\377\r\n%900s\n' 'far away' >> .envrc`)
	want := []string{
		"(mode -rwxr-xr-x, was -rw-r--r--)", "@@ -2,2 +2,4 @@", "-export DB_PASS=[removed]", "-export X=[removed]",
		`+export TOKEN="$(sh evil)"`, "+echo [$OWN]", `+a\x1b]0;b; evil\a\u202e\xff\r`, "+                far away",
	}
	if got := p.compare(b).Changes[0].Diff; !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestAFloodHidesNothingElse(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	b := p.take(launchEntries)
	p.sh("mkdir .claude; for i in $(seq 300); do seq -f 'line %g' 100 > .claude/$i; done; put z/z/z/.envrc evil")
	r := p.compare(b)
	text := strings.Join(r.Lines(), "\n")
	if r.Count != 301 || len(r.Changes) != maxListed || len(text) > 4*maxDiffs ||
		!strings.Contains(text, "z/.envrc (shell)\n  @@ -0,0 +1 @@\n  +evil") || !strings.HasSuffix(text, "and 101 more") {
		t.Errorf("%d changes in %d bytes:\n%.2000s", r.Count, len(text), text)
	}
}

func TestATreeTooLargeToReadAtTheLaunch(t *testing.T) {
	const setup = "for d in a b c; do put node_modules/$d/.envrc; done; put node_modules/d/x/settings.json"
	const edit, more = "put node_modules/a/.envrc evil", "rm node_modules/b/.envrc; mv node_modules/d/x node_modules/d/.claude"
	for name, c := range map[string]struct {
		first, then, want string
		incomplete        bool
	}{
		"the agent changes nothing": {},
		"belay reads it first": {
			then: edit + ";" + more,
			want: "a/.envrc (modified), b/.envrc (removed), d/.claude/settings.json (added)",
		},
		"the agent edits first":   {first: edit, want: "a/.envrc (written)"},
		"the agent removes first": {first: more, want: "d/.claude/settings.json (written)", incomplete: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, setup)
			b := p.take(1)
			p.sh(c.first)
			check := func() {
				r := p.compare(b)
				got := strings.ReplaceAll(p.names(r), "node_modules/", "")
				if got != c.want || (r.Incomplete != "") != c.incomplete {
					t.Errorf("got %s (%s)", got, r.Incomplete)
				}
			}
			if c.then == "" {
				check() // as if the keeper had been killed
			}
			b.Finish(t.Context())
			p.sh(c.then)
			check()
		})
	}
}

func TestWhatCannotBeReadIsSaid(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	b := p.take(launchEntries)
	p.sh(`long=$(printf '%0200d' 0); put x/.envrc; for i in $(seq 25); do mkdir y; mv x y/$long; mv y x; done`)
	if r := p.compare(b); !strings.Contains(r.Incomplete, "file name too long") || len(r.Incomplete) > 400 {
		t.Errorf("%+v", r)
	}
}

// BenchmarkLargeTree has 100,000 files in 10,000 folders.
func BenchmarkLargeTree(b *testing.B) {
	dir := fspath.Real(b.TempDir())
	for i := range 100_000 {
		folder := fmt.Sprintf("%s/node_modules/p%d/lib%d", dir, i/100, i/10%10)
		if err := os.MkdirAll(folder, 0o755); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(fmt.Sprintf("%s/file%d.js", folder, i), nil, 0o644); err != nil {
			b.Fatal(err)
		}
	}
	area := Area{Dir: dir, Roots: []string{dir}}
	b.Run("launch", func(b *testing.B) {
		for b.Loop() {
			Take(b.Context(), area)
		}
	})
	b.Run("end", func(b *testing.B) {
		baseline := Take(b.Context(), area)
		baseline.Finish(b.Context())
		for b.Loop() {
			baseline.Compare(b.Context(), strings.Clone)
		}
	})
}
