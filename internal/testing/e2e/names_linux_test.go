package e2e

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/belay/belay/supervisor"
)

func TestAnEmptyNameIsNoAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.fails(w.try("wake", ""), 1, `no agent named ""`)
	c := w.spawnSpec(t, supervisor.Spec{Name: "a", Substrate: "builtin", Command: []string{"cat"}})
	for _, args := range [][]string{{"wake", ""}, {"policy", "suggest", ""}} {
		w.fails(w.try(args...), 1, `no agent named ""`)
	}
	for _, args := range [][]string{
		{"status", ""}, {"events", ""}, {"export", ""},
		{"memory", "remember", "a secret of a", "--agent", ""}, {"owner", "message", "hello", "--to", ""},
	} {
		w.fails(w.try(args...), 2, "cannot be empty")
	}
	if st, err := c.Apply(t.Context(), supervisor.Spec{}, supervisor.Plan{Step: supervisor.Keep}, false); err == nil {
		t.Errorf("Apply answered for %s", st.Name)
	}
}

func TestAFailedRmCanBeRepeated(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.belay("spawn", "a", "--substrate", "builtin", "--", "cat")
	w.belay("memory", "remember", "the vault code is plum", "--agent", "a")
	w.belay("stop", "a")

	db, err := sql.Open("sqlite", "file:"+w.state.HubStore()+"?_pragma=busy_timeout(10000)")
	w.must(err)
	defer db.Close()
	_, err = db.Exec(`CREATE TRIGGER fault BEFORE DELETE ON memories BEGIN SELECT RAISE(ABORT, 'bad sector'); END`)
	w.must(err)
	w.fails(w.try("rm", "a"), 1, "cannot erase its memory", "belay rm a")
	_, err = db.Exec(`DROP TRIGGER fault`)
	w.must(err)

	w.belay("rm", "a")
	w.belay("spawn", "a", "--substrate", "builtin", "--", "cat")
	if left := w.belay("memory", "list", "--agent", "a"); strings.Contains(left, "plum") {
		t.Errorf("the next agent of that name remembers:\n%s", left)
	}
}
