package git

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/testing/testenv"
)

// settle waits until what has been written is too old to pass for a change.
func settle(t *testing.T, root string, sh func(string) string) {
	sh("touch ../last")
	testenv.Eventually(t, "the clock to move on", func() bool { return !nolink.ChangedSince(root+"/last", time.Now()) })
}

func TestAnAgentCannotKeepAChangeOutOfDirty(t *testing.T) {
	const commit = "; git add -A; git commit -qm more"
	for name, c := range map[string]struct{ before, during, want string }{
		"nothing": {during: "touch api/code; git status", want: ""},
		"assume-unchanged": {
			during: "git update-index --assume-unchanged api/code; echo x > api/code",
			want:   "api/code",
		},
		"skip-worktree": {during: "git update-index --skip-worktree api/code; rm api/code", want: "api/code"},
		"a mode":        {during: "git update-index --skip-worktree api/code; chmod +x api/code", want: "api/code"},
		"an earlier flag": {
			before: "git update-index --assume-unchanged api/code",
			during: "echo x > api/code",
			want:   "api/code",
		},
		"a forged stat": {
			before: "echo a > api/code" + commit,
			// The index gets the new file's stat and the old object, by way of a filter.
			during: `echo b > api/code; touch -d '1 hour ago' api/code; echo '* filter=x' > .git/info/attributes
				git -c filter.x.clean='echo a' add api/code`,
			want: "api/code",
		},
		"a folder swapped": {
			before: "mkdir web/api; echo x > web/api/code" + commit,
			during: "git update-index --assume-unchanged api/code web/api/code; mv api old; mv web/api api; mv old web/api",
			want:   "api/code web/api/code",
		},
		"info/exclude":     {during: "echo new > .git/info/exclude; touch api/new", want: "api/new"},
		"a new .gitignore": {during: "echo '*' > api/.gitignore; touch api/new", want: "api/.gitignore api/new"},
		"an edited .gitignore": {
			before: "echo '*.o' > .gitignore" + commit,
			during: "echo new >> .gitignore; touch api/new a.o",
			want:   ".gitignore api/new",
		},
		"a commit that is gone": {
			during: "echo x > api/code; git commit -qam x; git restore -SW -s HEAD~ .",
			want:   "api/code",
		},
		"in a submodule": {
			before: "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib" + commit,
			during: "echo x > lib/api/code", want: "lib/api/code",
		},
		"the operator's own flags": {
			before: "git update-index --assume-unchanged api/code; echo x > new; mv new api/code",
		},
		"a sparse checkout": {before: "git sparse-checkout set --sparse-index web"},
		"CRLF": {
			before: "echo '* text eol=crlf' > .gitattributes; echo a > api/code" + commit,
			during: "rm api/code; git checkout -q .",
		},
		"rules from before": {
			before: `mkdir 'a[1]' cache; echo '*' > cache/.gitignore; printf '*.log\n.*\n' > .gitignore
				printf '# c\r\n!keep.log\r\n/top\nx/y\nbuild/\n' > 'a[1]/.gitignore'; git add -f .gitignore a*` + commit,
			during: `touch cache/new; cd 'a[1]'; mkdir -p x d/x d/build; touch a.log keep.log top d/top x/y d/x/y d/build/a build`,
			want:   "a[1]/build a[1]/d/top a[1]/d/x/y a[1]/keep.log",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, sh := workshop(t, "")
			sh(c.before)
			settle(t, root, sh)
			start, _ := Locate(root + "/main")
			if err := RecordStartingTree(root + "/main").Save(root + "/starting"); err != nil {
				t.Fatal(err)
			}
			sh(c.during)
			starting, _ := LoadStartingTree(root + "/starting")
			now, _ := Locate(root + "/main")
			if got, err := starting.Dirty(t.Context(), now, start.Head); err != nil || strings.Join(got, " ") != c.want {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func TestANewIgnoreRuleExcusesNothingOutsideTheScope(t *testing.T) {
	t.Parallel()
	root, sh := workshop(t, "")
	sh("echo '*.log' > .gitignore; git add .; git commit -qm more")
	s := TakeSurvey(share(t, root+"/main"), []string{root + "/main/web"}, false)
	sh("echo '*' > api/.gitignore; touch api/new api/a.log")
	changes, err := s.Changes(t.Context())
	got := fmt.Sprint(changes)
	if err != nil || got != "[{api/.gitignore untracked} {api/new untracked} {api/a.log ignored}]" {
		t.Errorf("got %s, %v", got, err)
	}
}
