package git

import (
	"cmp"
	"os"
	"strings"
	"testing"
)

// forge starts a script in a new clone, with functions that make objects which git itself would not.
const forge = `rm -rf ../theirs; git clone -qs . ../theirs; cd ../theirs; base=$(git rev-parse HEAD)
	raw() { git hash-object -w --literally --stdin -t $1; }
	binary() { for pair in $(echo $1 | sed 's/../& /g'); do printf "\\$(printf %o 0x$pair)"; done; }
	tree() { (printf '%s %s\0' $1 "$2"; binary $3) | raw tree; }
	use() { git update-ref HEAD $(git commit-tree -p HEAD -m x $1); }
	save() { git add -Af; git commit -qm x; }
	blob=$(echo text | raw blob)
	pointer() { printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 6\n' $oid > big; save; }
	oid=$(echo large | sha256sum | cut -c-64); lfs=.git/lfs/objects/$(echo $oid | sed -E 's,(..)(..).*,\1/\2,')
	mkdir -p $lfs; only=cat
`

// admit runs a script in a clone, and offers its head to the repository.
func admit(t *testing.T, root string, sh func(string) string, script string, limits Limits) (Admitted, error) {
	t.Helper()
	names := strings.Fields(sh(forge + script + `
		git rev-list --objects HEAD ^$base $extra | $only | git pack-objects -q --stdout > ../pack; ${after:-true}
		git rev-parse HEAD $base`))
	pack, err := os.Open(root + "/pack")
	if err != nil {
		t.Fatal(err)
	}
	defer pack.Close()
	return openWorkshop(t, root).Admit(t.Context(), Incoming{
		Pack: pack, Tip: names[0], Base: names[1], LFS: LFSFiles(root + "/theirs/.git"), Limits: limits,
		Withheld: func(path string) bool { return path == ".env" },
	})
}

func TestARefusedPackLeavesNothing(t *testing.T) {
	t.Parallel()
	root, sh := workshop(t, "-b main")
	const files = "find .git -type f | sort"
	before := sh(files)
	limits := Limits{Bytes: 100_000, ObjectBytes: 60_000, Objects: 30, Paths: 1000}
	for script, want := range map[string]string{
		`use $(tree 40000 .GIT $(tree 100644 config $blob))`:                            "hasDotgit",
		`use $(tree 40000 .. $(tree 100644 x $blob))`:                                   "hasDotdot",
		`use $(tree 120000 .gitmodules $blob)`:                                          "gitmodulesSymlink",
		`git config -f .gitmodules submodule.a.url -u; save`:                            "gitmodulesUrl",
		`git config -f .gitmodules submodule.a.update '!id'; save`:                      "gitmodulesUpdate",
		`git config -f .gitmodules submodule.a.url 'ext::sh -c id'; save`:               "would run a program",
		`printf 'tree %s\n\nx' $(git write-tree) | raw commit > .git/refs/heads/main`:   "missingAuthor",
		`echo new > lost; save; only='grep -v lost'`:                                    "did not receive",
		`echo 1 > a; save; parent=$(git rev-parse @); echo 2 > a; save; extra=^$parent`: "did not receive",
		`echo 1 > a; save; only='head -n 0'`:                                            "has no commit",
		`echo 1 > a; save; after='truncate -s -9 ../pack'`:                              "does not accept",
		`echo 1 > a; save; after='truncate -s 0 ../pack'`:                               "cannot read the pack",
		`echo key > .env; save; git rm -q .env; save`:                                   `changes ".env"`,
		`head -c 70000 /dev/zero > zeros; save`:                                         `"zeros" is`,
		`for n in 1 2; do head -c 5900$n /dev/zero > $n; done; save`:                    "larger than the limit",
		`head -c 120000 /dev/urandom > noise; save`:                                     "larger than the limit",
		`for n in $(seq 30); do echo $n > $n; done; save`:                               "32 new git objects",
		`echo wrong > $lfs/$oid; pointer`:                                               "not what its pointer says",
		`echo large > ../private; ln -s $PWD/../private $lfs/$oid; pointer`:             "cannot take the LFS file",
		`t=$(tree 100644 x $blob); for n in $(seq 11); do
			t=$(printf '040000 tree %s\t%s\n' $t a $t b | git mktree); done; use $t`: "over 1000 new paths",
	} {
		if _, err := admit(t, root, sh, script, limits); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", script, err)
		}
	}
	if after := sh(files); after != before {
		t.Errorf("the repository now has:\n%s", after)
	}
}

func TestAPackBringsWhatItsTipNeedsAndNoMore(t *testing.T) {
	t.Parallel()
	const partial = `echo old > web/old; git add .; git commit -qm old; git config uploadpack.allowFilter true
		mv ../main ../origin; cd ..; git clone -qn --filter=blob:none file://$PWD/origin main`
	for name, c := range map[string]struct{ flags, before, files string }{
		"loose":   {files: "3"},
		"packed":  {files: "120"},
		"sha256":  {flags: "--object-format=sha256"},
		"shallow": {before: "git commit -q --allow-empty -m two; git rev-parse HEAD > .git/shallow"},
		"partial": {before: partial},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, sh := workshop(t, "-b main "+c.flags)
			sh(c.before)
			script := `for n in $(seq ` + cmp.Or(c.files, "1") + `); do echo $n > web/$n; done
				git config -f .gitmodules submodule.a.url ../a; echo large > $lfs/$oid; pointer
				extra=$blob; echo $blob > ../unneeded`
			theirs := sh
			if name == "partial" { // they have the files that it lacks
				theirs = func(script string) string { return sh("cd ../origin\n" + script) }
			}
			got, err := admit(t, root, theirs, script, Limits{})
			if err != nil || len(got.Notes) != 1 || !strings.Contains(got.Notes[0], `new URL "../a"`) {
				t.Fatal(got, err)
			}
			seen := sh(`tip=$(git -C ../theirs rev-parse HEAD); git branch work $tip; git fsck --no-dangling 2>/dev/null
				git rev-parse work^{tree}; git show work:web/1; cat .git/lfs/objects/*/*/*
				git cat-file --batch-all-objects --batch-check 2>&1 | grep -f ../unneeded || true`)
			if seen != got.Tree+"\n1\nlarge\n" {
				t.Errorf("git sees:\n%s", seen)
			}
		})
	}
}
