package e2e

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

var newFixture = flag.String("new-fixture", "", "keep a state directory as testdata/state-`NAME`.tar.gz")

// writeFixture leaves something in each store. Its key, signing key and tokens are good for nothing else.
func (w *world) writeFixture(archive string) {
	w.env[0] = "PATH=" + binaries + ":/usr/bin:/bin"
	w.write("project/greet.toml", greeter)
	w.spawn("dev", w.on("builtin"), confidential("belay memory remember 'the cart uses cents' --kind decision; exec cat"))
	w.belay("send", "dev", "in clear")
	w.withKey(w.newKey("key")).belay("restart", "dev")
	w.belay("send", "dev", "encrypted")
	w.belay("stop", "dev")
	w.owner("task", "create", "dev", "Review the cart")
	w.belay("tool", "add", "greet", "--from", "greet.toml")
	w.belay("store", "prune", "--trace-age", "0", "--recording-age", "0", "--save")
	w.belay("shutdown")
	w.sh(fmt.Sprintf("tar -czf %q -C .. --exclude=state/bin --exclude=current --exclude=reserve --exclude='*.sock' --owner=0 --group=0 state keys", archive))
}

// The fixtures are never rewritten: each is what a release stored.
func TestEveryKeptStateDirectoryOpensWhole(t *testing.T) {
	t.Parallel()
	kept, err := filepath.Abs("testdata/state-")
	if *newFixture != "" {
		newWorld(t).writeFixture(kept + *newFixture + ".tar.gz")
	}
	archives, _ := filepath.Glob(kept + "*.tar.gz")
	if err != nil || len(archives) == 0 {
		t.Fatalf("there is no fixture: %v", err)
	}
	for _, archive := range archives {
		w := newWorld(t)
		w.sh(fmt.Sprintf("tar -xzf %q -C .. --no-same-owner", archive))
		w.contains(w.withKey(w.path("keys/key")).belay("status"), "dev", "stopped")
		w.contains(w.belay("replay", "dev", "--generation", "1"), "in clear")
		w.contains(w.belay("replay", "dev"), "encrypted")
		w.contains(w.belay("read", "dev"), "topsecret")
		w.contains(w.belay("receipt", "dev"), "intact")
		w.belay("export", "../out")
		w.contains(w.belay("verify", "../out"), "2 runs")
		w.contains(w.belay("memory", "recall", "cart", "--agent", "dev"), "uses cents")
		w.contains(w.owner("task", "list"), "Review the cart")
		w.contains(w.belay("tool", "list"), "greet")
		w.contains(w.belay("store", "prune", "--json"), `"agents": []`)
		if st := w.spawn("dev", w.on("builtin"), script("exec cat")); st.Generation != 3 {
			t.Errorf("the next run is %+v", st)
		}
		w.waitText("dev", "Review the cart")
		if log, _ := os.ReadFile(w.state.Log()); len(log) > 0 {
			t.Errorf("the supervisor says %s", log)
		}
	}
}
