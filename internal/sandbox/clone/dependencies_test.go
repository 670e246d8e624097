package clone

import (
	"slices"
	"testing"

	"github.com/belay/belay/internal/model/spec"
)

func TestACopiedEnvironmentRunsTheClonesCode(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	f.sh(f.shop(), `mkdir -p .venv/bin .venv/lib/site-packages node_modules; touch .venv/pyvenv.cfg
		ln -s /bin/sh .venv/bin/python; echo $PWD/src > .venv/lib/site-packages/shop.pth
		printf '#!%s/.venv/bin/python\necho "%s" "%s-2/x" "/mnt%s"\n' $PWD $PWD $PWD $PWD > .venv/bin/pytest
		chmod 555 .venv/bin/pytest; printf '\0 %s/x' $PWD > .venv/bin/binary; echo $PWD/data > .env`)
	c := f.clone(f.shop(), spec.Request{Name: "dev", Copy: []string{".venv", ".env"}})
	if missing := MissingDependencies(c); !slices.Equal(missing, []string{"node_modules"}) {
		t.Errorf("it lacks %q", missing)
	}
	f.sh(f.shop(), "cmp .venv/bin/binary "+c.Path+"/.venv/bin/binary; cmp .env "+c.Path+"/.env; rm -rf .venv")
	f.expect(c.Path, ".venv/bin/pytest", c.Path+" "+f.shop()+"-2/x /mnt"+f.shop())
	f.expect(c.Path, "cat .venv/lib/site-packages/shop.pth", c.Path+"/src")
}

// At level full the files have another owner than the index says. Git then reads them all, unless it is told not to.
func TestGitInACloneJudgesFilesBySizeAndTime(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	c := f.clone(f.shop(), spec.Request{Name: "dev"})
	f.expect(c.Path, `git config core.trustctime false; touch -d 2020-01-01 src/a; git update-index --refresh
		cp -p src/a copy; mv copy src/a; git diff-files --name-only; echo more >> src/a; git diff-files --shortstat`,
		"1 file changed, 1 insertion(+)")
}
