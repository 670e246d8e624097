package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/rekey"
	"github.com/belay/belay/internal/testing/testenv"
)

// confidential prints a word that is in no recipe, and then does the rest.
func confidential(rest string) []string { return script("printf 'top%s\\n' secret; " + rest) }

func (w *world) newKey(name string) string {
	path := filepath.Join(w.mkdir("keys"), name)
	w.belay("store", "keygen", path)
	return path
}

// withKey returns the world, for commands whose environment names a key.
func (w *world) withKey(path string) *world {
	with := *w
	with.env = append(w.env[:len(w.env):len(w.env)], crypt.Variable+"="+path)
	return &with
}

// stored returns the content of the files of all runs.
func (w *world) stored() map[string]string {
	files := map[string]string{}
	w.must(filepath.WalkDir(filepath.Join(string(w.state), "agents"), func(path string, e fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); strings.Contains(path, "/runs/") && err == nil && !e.IsDir() {
			files[path] = string(text)
		}
		return nil
	}))
	return files
}

func (w *world) checkEncrypted() {
	w.Helper()
	for path, text := range w.stored() {
		if strings.Contains(text, "topsecret") || strings.Contains(text, `"seq":1,"time"`) {
			w.Errorf("%s is in clear", path)
		}
	}
}

func TestEncryptedRunsReadAsPlainOnesDo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	key := w.newKey("1")
	w.withKey(key).spawn("a", w.on("tmux"), confidential("exec cat"))
	// Encryption stays on for a shell with no variable, and for a new supervisor.
	w.killSupervisor()
	w.belay("restart", "a")
	w.belay("send", "a", "hello")
	w.belay("shutdown")
	w.checkEncrypted()
	w.contains(w.belay("read", "a")+w.belay("replay", "a")+w.belay("events"), "topsecret\nhello\nhello\ntopsecret", "launched")
	w.contains(w.belay("verify", "a"), "intact")
	w.belay("export", "../out")
	w.contains(w.file("../out/runs/a/2/recording/pane.cast"), "topsecret")
	w.contains(w.belay("verify", "../out"), "2 runs")

	other := w.withKey(w.newKey("2"))
	for _, command := range []string{"spawn b -- cat", "restart a", "replay a", "inspect a trace", "verify a", "store migrate", "store decrypt-all"} {
		other.fails(other.try(strings.Fields(command)...), 1, "wrong key")
	}
	w.fails(w.try("spawn", "b", "--dir", w.path("keys"), "--", "cat"), 1, "the encryption key")
}

func TestNodeDecryptsARecord(t *testing.T) {
	if dirs := os.Getenv(clisVariable); dirs != "" {
		t.Setenv("PATH", dirs+":"+os.Getenv("PATH"))
	}
	w := newWorld(t)
	key := w.newKey("1")
	w.withKey(key).belay(append([]string{"run", "--name", "a"}, confidential("true")...)...)
	dir := w.state.Agent("a").Run(1)
	for path, want := range map[string]string{dir.Recording(): `"o","topsecret`, filepath.Join(string(dir), "trace-000001.jsonl"): `"kind":"ended"`} {
		script, err := filepath.Abs("../../../examples/decrypt.js")
		w.must(err)
		r := w.start(w.program(testenv.Program(t, "node"), script, key, path))()
		w.contains(r.stdout+r.stderr, want)
	}
}

func TestNothingStartsWithoutItsKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	inside := filepath.Join(w.mkdir("state"), "new", "key")
	w.belay("store", "keygen", inside)
	for path, says := range map[string]string{inside: "inside the state directory", w.path("none"): "no such file", w.write("short", "abc"): "32 random bytes"} {
		w.fails(w.withKey(path).try("spawn", "a", "--", "cat"), 1, says)
	}
	key := w.newKey("1")
	w.withKey(key).spawn("live", w.on("builtin"), confidential("exec cat"))
	w.spawn("halted", w.on("builtin"), []string{"--restart", "always"}, confidential("exec cat"))
	w.owner("stop", "halted")
	w.waitFor("halted", "ended")

	w.must(os.Rename(key, key+".moved"))
	w.fails(w.try("spawn", "b", "--", "cat"), 1, "cannot read the encryption key")
	w.killSupervisor()
	w.eventually("the keeper to tell a new supervisor", func() bool { return w.status("live").PID != 0 })
	if st := w.waitFor("halted", "ended"); !st.RestartAt.IsZero() {
		t.Errorf("an agent whose stop cannot be read is to restart: %+v", st)
	}
	w.belay("stop", "live")
	w.belay("shutdown")
	w.checkEncrypted()
	w.fails(w.try("status"), 1, "cannot read the encryption key")
	w.fails(w.try("verify", "halted"), 1, "unreadable: ", "put the key back")

	if st := w.withKey(key + ".moved").status("halted"); st.EndReason != lifecycle.StopRequested {
		t.Errorf("with its key back: %+v", st)
	}
	w.contains(w.belay("verify", "live"), "intact")
}

func TestTheStoreIsMigratedRekeyedAndDecrypted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.belay(append([]string{"run", "--name", "old", "--substrate", "builtin"}, confidential("exit 0")...)...)
	w.spawn("live", w.on("builtin"), confidential("exec cat"))
	first, second := w.newKey("1"), w.newKey("2")
	w.fails(w.try("store", "migrate"), 1, "no key")
	w.fails(w.withKey(w.write("project/key", strings.Repeat("a", 64))).try("store", "migrate"), 1, "can read it")
	plain := w.stored()

	w.fails(w.withKey(first).try("store", "migrate"), 1, "in use", "live/1")
	w.belay("restart", "live")
	w.fails(w.try("store", "rekey", second), 1, "in use", "live/2")
	w.contains(w.belay("replay", "live"), "topsecret")
	w.belay("stop", "live")
	for _, want := range []bool{true, false} {
		if r := decode[rekey.Result](w, w.withKey(first).belay("store", "rekey", second, "--json")); r.Rewritten > 0 != want {
			t.Errorf("rekey: %+v", r)
		}
	}
	w.must(os.Remove(first))
	w.checkEncrypted()
	w.belay("export", "../out")
	w.contains(w.belay("verify", "../out"), "3 runs")

	w.belay("store", "decrypt-all")
	w.must(os.Remove(second))
	w.contains(w.belay("verify", "live"), "intact")
	for path, text := range w.stored() {
		if strings.Contains(path, "/old/") && text != plain[path] {
			t.Errorf("%s has changed", path)
		}
	}
}

func TestDamageToAnEncryptedRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.withKey(w.newKey("1")).spawn("a", w.on("builtin"), confidential("exec cat"))
	w.belay("send", "a", "later")
	w.belay("stop", "a")
	dir := w.state.Agent("a").Run(1)
	segment := filepath.Join(string(dir), "trace-000001.jsonl")
	edit := func(path string, change func(lines [][]byte)) {
		text, err := os.ReadFile(path)
		w.must(err)
		lines := bytes.SplitAfter(text, []byte("\n"))
		change(lines)
		w.must(os.WriteFile(path, bytes.Join(lines, nil), 0o600))
	}
	for _, path := range []string{segment, dir.Recording()} {
		edit(path, func(lines [][]byte) { lines[len(lines)-1] = lines[1][:50] })
	}
	w.contains(w.belay("verify", "a"), "intact")

	flip := func(lines [][]byte) { lines[1] = append(lines[1][:40:40], lines[1][44:]...) }
	edit(dir.Recording(), flip)
	r := w.try("replay", "a")
	w.fails(r, 0, "skipped 1 damaged line")
	w.contains(r.stdout, "later")
	w.fails(w.try("verify", "a"), 1, "pane.cast")

	edit(segment, flip)
	w.fails(w.try("verify", "a"), 1, "trace-000001.jsonl:2")
	before := w.stored()[segment]
	w.fails(w.try("store", "decrypt-all"), 1, "line 2", "1 damaged line")
	if s, err := w.state.Keyring().Settings(); w.stored()[segment] != before || len(s.All()) != 1 {
		t.Errorf("a damaged trace was rewritten, or its key dropped: %+v, %v", s, err)
	}
}

// Each command is killed as soon as it has changed a file, again and again until it gets through.
func TestAKilledStoreCommandLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for i := range 3 {
		w.belay(append([]string{"run", "--name", fmt.Sprint("a", i)}, confidential("seq 100000")...)...)
	}
	plain, kills := w.stored(), 0
	listing := func() string {
		paths, _ := filepath.Glob(string(w.state) + "/agents/*/runs/1/*")
		more, _ := filepath.Glob(string(w.state) + "/agents/*/runs/1/recording/*")
		var all strings.Builder
		for _, path := range append(paths, more...) {
			if info, err := os.Stat(path); err == nil && !info.IsDir() && info.Name()[0] != '.' {
				fmt.Fprint(&all, info.Sys().(*syscall.Stat_t).Ino, " ")
			}
		}
		return all.String()
	}
	first := w.newKey("1")
	for _, args := range [][]string{{"migrate"}, {"rekey", w.newKey("2")}, {"decrypt-all"}} {
		for code := -1; code != 0; {
			cmd := w.command(append([]string{"store"}, args...)...)
			if args[0] == "migrate" {
				cmd = w.withKey(first).command("store", "migrate")
			}
			before, wait, done := listing(), w.start(cmd), make(chan result, 1)
			go func() { done <- wait() }()
			for len(done) == 0 && listing() == before {
			}
			_ = cmd.Process.Kill()
			if r := <-done; r.code > 0 {
				t.Fatalf("%v: %s", args, r.stderr)
			} else if code = r.code; code != 0 {
				kills++
			}
			for i := range 3 {
				w.belay("verify", fmt.Sprint("a", i))
			}
		}
		if args[0] != "decrypt-all" {
			w.checkEncrypted()
		}
	}
	if kills == 0 || !maps.Equal(plain, w.stored()) {
		t.Errorf("after %d kills, there are %d files, and there were %d", kills, len(w.stored()), len(plain))
	}
}
