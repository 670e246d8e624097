package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/api"
)

// obedient is an agent that runs each line that it is sent, and keeps what came of it.
var obedient = script(`while read -r n line; do sh -c "$line" > "$n.part" 2>&1; echo "exit $?" >> "$n.part"; mv "$n.part" "$n"; done`)

// order has such an agent run a line, and returns what waits for its output.
func (w *world) order(name, line string) (wait func() string) {
	w.Helper()
	var file string
	for n := 0; file == "" || w.has(file) || w.has(file+".part"); n++ {
		file = fmt.Sprintf("%s.%d", name, n)
	}
	w.belay("send", name, file+" "+line)
	return func() string {
		w.eventually(file, func() bool { return w.has(file) })
		return w.file(file)
	}
}

func (w *world) checkLeases(want string) {
	w.Helper()
	var got []string
	for _, l := range decode[[]api.Lease](w, w.belay("lock", "list", "--json")) {
		got = append(got, l.Resource+"="+l.Name)
	}
	if strings.Join(got, " ") != want {
		w.Fatalf("the leases are %v, want %s", got, want)
	}
}

func TestALeaseEndsWithItsRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.spawn("a", w.on("builtin"), obedient)
	w.spawn("b", w.on("builtin"), obedient)
	w.contains(w.order("a", "belay lock acquire db")(), "db\ta\t", "exit 0")
	w.contains(w.order("b", "export BELAY_AGENT=a; belay lock release db; belay lock release db --force; belay lock acquire db")(),
		"only its holder", "only the operator", `"db" is held by a`, "exit 1")

	waiter := w.order("b", "belay lock acquire db --wait 5m")
	w.killSupervisor()
	w.checkLeases("db=a")
	w.contains(w.order("a", "belay lock renew db")(), "exit 0")
	w.signal(a.PID, syscall.SIGKILL)
	w.contains(waiter(), "db\tb\t", "exit 0")

	w.belay("restart", "b")
	w.contains(w.order("b", "belay lock renew db")(), "you hold no lease", "exit 1")
	w.contains(w.order("b", "belay lock acquire db && belay lock acquire api")(), "exit 0")
	w.fails(w.try("lock", "release", "api"), 1, "held by b", "--force")
	w.belay("lock", "release", "api", "--force")
	w.belay("lock", "acquire", "api")
	w.checkLeases("api=(operator) db=b")

	// Nobody is left to see this run end.
	w.killTogether(w.processes)
	w.checkLeases("api=(operator)")
}
