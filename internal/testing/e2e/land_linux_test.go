package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// mender does a piece of work, and then merges whatever belay hands back to it.
const mender = `while read -r line; do
	case $line in
	work) echo mine > api/code; git commit -qam Mine; echo done ;;
	"git merge"*) $line >/dev/null || { echo both > api/code; git commit -qam Resolve; }; echo merged ;;
	esac
done`

func TestLanding(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.repository()
			w.env = append(w.env, "SHOP_MODE=ordinary", "ANTHROPIC_API_KEY=sk-ant-api03-dummy-dummy")
			// It needs the setup, the copied file, the submodule and the variable, and no leftovers, key or way out.
			check := `test -f built.local -a -f api/key.local -a -e vendor/lib/.git -a "$SHOP_MODE" = ordinary &&
				test ! -e cache.local -a -z "$ANTHROPIC_API_KEY" && ! touch ` + w.dir + `/escaped 2>/dev/null &&
				test "$(ls api/*.item | wc -l)" = 1`
			policy := w.policy(at(level))
			work := func(name, script string) {
				w.try(append(append([]string{"run"}, policy...),
					"--name", name, "--clone", "--copy", "api/key.local", "--setup", "touch built.local", "--check", check,
					"--env", "SHOP_MODE", "--env", "ANTHROPIC_API_KEY", "--", "sh", "-ec", script)...)
			}
			work("cart", "touch api/cart.item cache.local; echo 2 > api/code")
			work("twin", "touch api/twin.item")
			w.sh("echo mine > web/page")

			landed := w.try("land", "--json", "cart", "twin", "nobody", "cart")
			w.fails(landed, run.ExitCheck)
			var outcomes []string
			for _, l := range decode[[]supervisor.Landing](w, landed.stdout) {
				outcomes = append(outcomes, l.Name+" "+string(l.Outcome))
			}
			if got := strings.Join(outcomes, ", "); got != "cart landed, twin check_failed, nobody error" {
				t.Fatalf("got %s: %s", got, landed.stdout)
			}
			if got := w.sh("cat api/code; git status --porcelain"); got != "2\n M web/page\n" {
				t.Errorf("the work tree has %q", got)
			}
			w.contains(w.belay("status"), "landed")
			w.contains(w.belay("verify", "--commits", "HEAD^..HEAD", "--json"), `"sandbox": "`+level+`"`)
			w.fails(w.try("land", "twin", "--check", "echo 3 > api/code"), run.ExitCheck, "changed files", "api/code")
			if left, _ := filepath.Glob(string(w.state) + "/landings/*/scratch/*"); len(left) > 0 {
				t.Errorf("%s is left", left)
			}
		})
	}
}

func TestAConflictIsHandedBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	w.belay("spawn", "tax", "--clone", "--", "sh", "-c", mender)
	w.belay("send", "tax", "--wait", "work")
	w.sh("echo yours | tee api/code web/page; git commit -qam later")

	w.fails(w.try("land", "tax"), run.ExitConflict, `"api/code"`, "belay land tax --hand-back")
	w.fails(w.try("land", "tax", "--hand-back"), run.ExitConflict, "tax has been told")
	w.eventually("the agent's second turn", func() bool { return w.status("tax").TurnsFinished >= 2 })
	w.checkChanged(new(decode[run.Changes](w, w.belay("diff", "tax", "--json"))), "api/code")

	// A landing that is killed in its check leaves nothing running, and is no obstacle to the next.
	killed := w.command("land", "tax", "--check", "touch started; sleep 600")
	wait := w.start(killed)
	w.eventually("the check", func() bool {
		found, _ := filepath.Glob(string(w.state) + "/landings/*/scratch/*/clone/*/started")
		return len(found) > 0
	})
	w.must(killed.Process.Signal(os.Kill))
	wait()
	w.contains(w.belay("land", "tax", "--squash"), "landed tax on", "no check")
	if st := w.status("tax"); w.file("api/code") != "both\n" || st.Landed == nil {
		t.Errorf("api/code has %q, and the status %+v", w.file("api/code"), st.Landed)
	}
}
