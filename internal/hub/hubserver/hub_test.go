package hubserver

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/testing/testenv"
)

func TestFiftyEnrolAtOnce(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "hub.db")
	var wg sync.WaitGroup
	for range 3 { // hubs that race to create the database, and then for each home
		wg.Go(func() {
			h, err := Open(path)
			if err != nil {
				t.Error(err)
				return
			}
			t.Cleanup(func() { check(t, h.Close()) })
			for i := range 50 {
				wg.Go(func() {
					if err := h.Enrol(t.Context(), filepath.Join(dir, strconv.Itoa(i)), "dev", serverURL); err != nil {
						t.Error(err)
					}
				})
			}
		})
	}
	wg.Wait()
	h := open(t, path)
	for i := range 50 {
		enrolled(t, h, filepath.Join(dir, strconv.Itoa(i))).begin("k")
	}
	wantAgents(t, h, 50)
}

func wantAgents(t *testing.T, h *Hub, want int) {
	t.Helper()
	var n int
	check(t, h.db.QueryRow(`SELECT count(*) FROM agents`).Scan(&n))
	if n != want {
		t.Errorf("%d agents, want %d", n, want)
	}
}

func TestEnrolMendsAHome(t *testing.T) {
	home := t.TempDir()
	unknown := enrolled(t, newClient(t).hub, home)
	h := open(t, filepath.Join(t.TempDir(), "hub.db"))
	c := enrolled(t, h, home)
	if c.id == unknown.id {
		t.Error("an identity that the hub does not know was kept")
	}
	check(t, os.Truncate(filepath.Join(home, "config.json"), 0))
	if again := enrolled(t, h, home); again != c {
		t.Error("the identity went with its config")
	}
	wantAgents(t, h, 1)
}

func TestEnrolSparesAnotherHubsIdentity(t *testing.T) {
	home := t.TempDir()
	check(t, os.WriteFile(filepath.Join(home, "config.json"), []byte(`{"serverUrl": "http://127.0.0.1:1"}`), 0o600))
	check(t, os.WriteFile(filepath.Join(home, "credential"), []byte("precious"), 0o600))
	err := newClient(t).hub.Enrol(t.Context(), home, "dev", serverURL)
	if _, token, _ := readHome(home); hint.Of(err) == "" || token != "precious" {
		t.Errorf("error %v, credential %q", err, token)
	}
}

func TestFilesArePrivateAndHoldOnlyHashes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#%41 name")
	check(t, os.Mkdir(dir, 0o700))
	c := enrolled(t, open(t, filepath.Join(dir, "hub.db")), filepath.Join(dir, "home"))
	s := c.begin("k")
	for _, name := range []string{"home", "home/credential", "home/config.json", "hub.db", "hub.db-wal"} {
		info, err := os.Stat(filepath.Join(dir, name))
		check(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
		if strings.HasPrefix(name, "hub") {
			content, err := os.ReadFile(filepath.Join(dir, name))
			check(t, err)
			if bytes.Contains(content, []byte(c.token)) || bytes.Contains(content, []byte(*s.Token)) {
				t.Errorf("%s holds a token", name)
			}
		}
	}
}

func TestPathLimit(t *testing.T) {
	dir := t.TempDir()
	for len(dir) < maxPath-100 {
		dir = filepath.Join(dir, strings.Repeat("d", 50))
	}
	check(t, os.MkdirAll(dir, 0o700))
	longest := filepath.Join(dir, strings.Repeat("h", maxPath-len(dir)-1))
	enrolled(t, open(t, longest), t.TempDir()).begin("k")
	if _, err := Open(longest + "h"); hint.Of(err) == "" {
		t.Errorf("got %v, want an error with a hint", err)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hub.db")
	_, err := open(t, path).db.Exec(`PRAGMA user_version = 999`)
	check(t, err)
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "version 999") {
		t.Errorf("got %v", err)
	}
}

func TestKillLosesNoAcknowledgedWrite(t *testing.T) {
	const childEnv = "BELAY_TEST_HUB_DIR"
	if dir := os.Getenv(childEnv); dir != "" {
		h := open(t, filepath.Join(dir, "hub.db"))
		for i := 0; ; i++ {
			c := enrolled(t, h, filepath.Join(dir, strconv.Itoa(i)))
			c.want(c.end(c.begin("k")), 200, "")
			fmt.Println(c.id)
		}
	}
	dir := t.TempDir()
	ctx, kill := context.WithTimeout(t.Context(), testenv.Patience)
	defer kill()
	cmd := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), childEnv+"="+dir)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	var acknowledged []string
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if acknowledged = append(acknowledged, lines.Text()); len(acknowledged) == 20 {
			beside, err := Open(filepath.Join(dir, "hub.db"))
			check(t, err)
			if n := len(client{TB: t, hub: beside}.sessions()); n < 20 {
				t.Errorf("a second process sees %d sessions", n)
			}
			check(t, beside.Close())
			kill()
		}
	}
	if err := cmd.Wait(); len(acknowledged) < 20 {
		t.Fatalf("the hub died early: %v: %q", err, acknowledged)
	}

	h := open(t, filepath.Join(dir, "hub.db"))
	sessions := client{TB: t, hub: h}.sessions()
	for i, id := range acknowledged {
		if i >= len(sessions) || sessions[i].AgentID != id || sessions[i].EndReason != "shutdown" {
			t.Fatalf("write %d of %d was lost", i, len(acknowledged))
		}
	}
	// This is the enrolment that the kill may have cut short.
	enrolled(t, h, filepath.Join(dir, strconv.Itoa(len(acknowledged)))).begin("again")
}

func BenchmarkOpen(b *testing.B) {
	dir := b.TempDir()
	for name, step := range map[string]int{"new": 1, "existing": 0} {
		n := 0
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				n += step
				h, err := Open(filepath.Join(dir, strconv.Itoa(n)))
				check(b, err)
				b.StopTimer()
				check(b, h.Close())
				b.StartTimer()
			}
		})
	}
}
