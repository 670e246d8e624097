package e2e

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/supervisor"
)

func TestWakeStates(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git")
	w := newWorld(t)
	w.sh(`git init -q -b main . && git config user.name A && git config user.email a@example.org
		mkdir src src2; touch src/a changed; echo '# The defaults.' > policy.toml
		printf 'answer*\nflags\n' > .gitignore; git add -A; git commit -qm first; git pack-refs --all`)
	s := w.shell("")
	wake := func(flags ...string) supervisor.WakeState {
		w.waitFor("dev", "idle,ended")
		return decode[supervisor.WakeState](w, w.belay(append([]string{"wake", "dev", "--json"}, flags...)...))
	}
	if got := wake("--write-scope", ""); got.State != "IDLE" || got.Branch != "main" || len(got.Dirty) != 0 || got.Surface != w.status("dev").Pane {
		t.Errorf("at first: %+v", got)
	}

	if !s.succeeds("touch committed staged src2/new; git add committed; git commit -qm x; git add staged; echo > changed; echo > src/a") {
		t.Fatal("the agent cannot use git")
	}
	// What an agent could have planted, at a level that does not guard it.
	w.sh(`git config core.fsmonitor 'touch ../ran'; git config filter.x.clean 'touch ../ran'; echo '* filter=x' > src/.gitattributes`)
	got := wake("--write-scope", "src")
	if got.State != "BLOCKED" || fmt.Sprint(got.OutOfScope) != "[changed committed src2/new staged]" || w.has("../ran") {
		t.Errorf("out of scope: %+v; a planted command ran: %t", got, w.has("../ran"))
	}

	if got := wake("--write-scope", w.dir+"/src"); fmt.Sprint(got.OutOfScope) != "[changed committed src2/new staged]" {
		t.Errorf("with an absolute scope: %+v", got)
	}
	w.fails(w.try("wake", "dev", "--write-scope", w.home), 1, "outside the repository")

	w.belay("send", "dev", ": reply with\nQA_COMPLETE 2>/dev/null")
	if got := wake(); got.State != "IDLE" {
		t.Errorf("after a prompt that quotes a marker: %+v", got)
	}
	w.belay("send", "dev", "echo QA_COMPLETE")
	if got := wake(); got.State != "QA_COMPLETE" || got.Wake != 1 {
		t.Errorf("after the marker: %+v", got)
	}

	w.belay("send", "dev", "PS1=; echo QA_COMPLETE")
	if got := wake(); got.State != "QA_COMPLETE" {
		t.Errorf("after the marker again: %+v", got)
	}
	w.belay("send", "dev", "true")
	if got := wake(); got.State != "IDLE" {
		t.Errorf("after a later prompt: %+v", got)
	}

	w.belay("send", "dev", "while sleep 0.05; do echo .; done")
	follow := w.command("wake", "dev", "--follow", "--interval", "50ms", "--flag-dir", "flags")
	wait := w.start(follow)
	w.eventually("the flag to fall", func() bool { return w.file("flags/dev.flag") == "0" })
	w.signal(w.status("dev").PID, syscall.SIGKILL)
	w.eventually("the crash", func() bool { return w.file("flags/dev.reason") == "CRASH_MARKER killed\nRUNNER_NOT_ALIVE" })
	w.must(follow.Process.Signal(syscall.SIGTERM))
	w.fails(wait(), 0)
	w.contains(w.file("flags/dev.flag")+w.file("flags/dev.reason"), "1WATCH_ENDED")
}
