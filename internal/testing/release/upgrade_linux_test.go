package release

import (
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"
)

// numbered returns an executable with a version number, as a package's has. Only such a belay replaces a supervisor.
func numbered(t *testing.T, path string) string {
	const module = "mod\t" + modulePath + "\t"
	executable := readFile(t, path)
	if !strings.Contains(executable, module+"(devel)") {
		t.Fatalf("%s has no build information", path)
	}
	return strings.ReplaceAll(executable, module+"(devel)", module+"v99.0.0") // of the same length
}

func TestUpgradeUnderLiveKeepers(t *testing.T) {
	t.Parallel()
	old := released(t).belay(t)
	m := newMachine(t, old)
	m.writeTeam()
	m.belay("up")
	agents := []string{"dev", "qa"}
	keepers := map[string]int{}
	for _, name := range agents {
		m.waitIdle(name)
		m.belay("send", name, "before", "--id", "once")
		m.work(name, "call")
		m.waitTokens(name, 7)
		keepers[name] = m.status(name).KeeperPID
	}
	m.belay("memory", "remember", "the port is 80", "--scope", "global")
	m.belay("owner", "message", "said before")
	m.belay("lock", "acquire", "db")
	publicKey := strings.TrimSpace(m.belay("key", "show"))
	m.belay("export", "released-export")

	m.install(numbered(t, today(t).belay(t)))
	supervisorPID := m.overview().SupervisorPID
	if !runs(t, supervisorPID, m.bin+"/belay") {
		t.Fatal("today's belay has not replaced the released supervisor")
	}
	for _, name := range agents {
		m.waitIdle(name)
	}
	checkKeepersStartASupervisor(m, supervisorPID)

	contains(t, m.belay("memory", "recall", "port", "--scope", "all"), "the port is 80")
	contains(t, m.belay("owner", "read"), "said before")
	contains(t, m.belay("lock", "list"), "db")
	type step struct{ Name, Step string }
	planned := decode[struct{ Agents []step }](t, m.belay("up", "--json")).Agents
	if len(planned) != 2 || planned[0].Step != "keep" || planned[1].Step != "keep" {
		t.Fatalf("up, with the team file unchanged: %+v", planned)
	}
	for name, substrate := range map[string]string{"dev": "builtin", "qa": "tmux"} {
		st := m.status(name)
		sameKeeper := st.KeeperPID == keepers[name] && runs(t, st.KeeperPID, old)
		if st.Generation != 1 || st.Substrate != substrate || !sameKeeper {
			t.Fatalf("%s is not the run that the release started: %+v", name, st)
		}
		useAdopted(m, name)
	}

	m.belay("stop", "dev") // and qa is restarted while it runs
	for _, name := range agents {
		m.belay("restart", name)
		checkClosingReceipt(m, name)
		useRestarted(m, name)
	}
	m.belay("down")
	m.belay("export", "export")
	for _, folder := range []string{"released-export", "export"} {
		m.belay("verify", folder, "--key", publicKey)
	}
	contains(t, m.belay("report"), agents...)
}

// checkKeepersStartASupervisor kills the supervisor, and runs no command that would start another.
func checkKeepersStartASupervisor(m *machine, pid int) {
	must(m.t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(m.t, "a released keeper to start a supervisor", func() bool {
		for other, command := range m.processes() {
			if other != pid && strings.Contains(command, " __supervise ") {
				return true
			}
		}
		return false
	})
	if !runs(m.t, m.overview().SupervisorPID, m.bin+"/belay") {
		m.t.Fatal("the supervisor that a released keeper started is not today's")
	}
}

func useAdopted(m *machine, name string) {
	t := m.t
	m.belay("send", name, "before", "--id", "once")
	m.belay("send", name, "after the upgrade")
	m.waitIdle(name)
	contains(t, m.belay("read", name), "took 17 bytes")
	m.belay("control", name, "review", "the cart")
	m.belay("keys", name, "C-e")
	m.belay("status", name, "--explain")
	m.belay("policy", "apply", name)
	contains(t, m.belay("policy", "suggest", name), "127.0.0.1")
	prompts := readFile(t, m.project+"/"+name+"/prompts.jsonl")
	contains(t, prompts, `"after the upgrade"`, `"Review the cart."`)
	if strings.Count(prompts, `"before"`) != 1 {
		t.Errorf("%s should have had the repeated prompt once:\n%s", name, prompts)
	}
	m.work(name, "stray")
	m.waitTokens(name, 14)
	m.belay("verify", name)
	if _, err := os.Stat(m.state + "/agents/" + name + "/runs/1/survey.gob"); err != nil {
		t.Errorf("the release left no survey to read: %v", err)
	}
}

// checkClosingReceipt looks at what today's supervisor made of the survey that the released keeper took.
// there-before.txt is untracked too, and only the survey shows that it is not the agent's.
func checkClosingReceipt(m *machine, name string) {
	type receipt struct {
		Outside []struct{ Path, How string } `json:"changed_outside_scope"`
	}
	text := m.belay("receipt", name, "--generation", "1", "--closing")
	got := map[string]string{}
	for _, change := range decode[receipt](m.t, text).Outside {
		got[change.Path] = change.How
	}
	delete(got, "quit") // which the fake agent writes if it gets the time
	want := map[string]string{
		"tracked.txt": "modified", "stray.txt": "untracked", "committed.txt": "committed", "prompts.jsonl": "untracked",
	}
	if !maps.Equal(got, want) {
		m.t.Errorf("%s changed %v outside its scope, want %v:\n%s", name, got, want, text)
	}
	m.belay("verify", name, "--generation", "1")
	contains(m.t, m.belay("replay", name, "--generation", "1"), "took 17 bytes")
}

// useRestarted checks a run that today's keeper made from the recipe and the model key that the release stored.
func useRestarted(m *machine, name string) {
	m.waitIdle(name)
	st := m.status(name)
	if st.Generation != 2 || !runs(m.t, st.KeeperPID, m.bin+"/belay") {
		m.t.Errorf("%s has not got today's keeper: %+v", name, st)
	}
	m.belay("send", name, "in the second run")
	m.work(name, "call")
	m.waitTokens(name, 7)
}
