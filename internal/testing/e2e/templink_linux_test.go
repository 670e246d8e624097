package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestAKilledKeepersTempLinkIsRemoved(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const name = "a-name-that-makes-the-temp-path-long"
	st := w.spawn(name, []string{"--substrate", "builtin", "--policy", w.write("p.toml", at("landlock"))},
		[]string{"--", "sh", "-c", `echo "$TMPDIR" > temp; echo written; cat`})
	w.waitText(name, "written")
	link := strings.TrimSpace(w.file("temp"))
	if _, err := os.Readlink(link); err != nil {
		t.Fatal(err)
	}
	w.signal(st.KeeperPID, syscall.SIGKILL)
	w.waitFor(name, "ended")
	if _, err := os.Lstat(link); err == nil {
		t.Errorf("%s is still there", link)
	}
}
