package e2e

import (
	"encoding/xml"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/evidence"
)

// checkExport verifies a folder, and returns the failures of its JUnit file.
func (w *world) checkExport(dir string) string {
	w.Helper()
	w.checkNothingRuns()
	w.belay("verify", dir)
	var junit struct {
		Failures []struct {
			Message string `xml:"message,attr"`
			Text    string `xml:",chardata"`
		} `xml:"testsuite>testcase>failure"`
	}
	w.must(xml.Unmarshal([]byte(w.file(dir+"/junit.xml")), &junit))
	return fmt.Sprint(junit.Failures)
}

func TestExportHoweverTheRunEnds(t *testing.T) {
	t.Parallel()
	out := []string{"--out", "../out", "--events", "../out/events.jsonl", "--artifact", "result"}
	work := []string{"--", "sh", "-c", "echo partial > result; echo begun; sleep 1000"}
	run := func(w *world, args ...[]string) result {
		return w.try(append([]string{"run", "--name", "a"}, slices.Concat(append([][]string{out}, args...)...)...)...)
	}
	for name, end := range map[string]func(*world) (says string){
		"timeout": func(w *world) string {
			w.write("project/result", "partial\n")
			w.fails(run(w, []string{"--timeout", "2s"}, work), 124)
			return "timeout"
		},
		"SIGTERM": func(w *world) string {
			cmd, wait := w.foreground("a", out, work)
			w.eventually("the stream", func() bool { return w.has("result") && strings.Contains(w.file("../out/events.jsonl"), `"launched"`) })
			w.signal(cmd.Process.Pid, syscall.SIGTERM)
			w.fails(wait(), 143)
			return "exit code 143"
		},
		"dialog with no prompt": func(w *world) string {
			w.fails(run(w, w.on("builtin"), script(`echo partial > result; printf 'Continue? [y/n] '; read -r _`)), 121)
			return "Continue?"
		},
		"dialog": func(w *world) string {
			w.write("project/result", "partial\n")
			w.fails(run(w, []string{"--prompt", "go"}, w.known(""), w.fake("-box", "-dialog", "0s")), 121)
			w.contains(w.belay("receipt", "a"), "stuck at a dialog")
			w.belay("shutdown")
			return "Trust this folder?"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			says := end(w)
			w.contains(w.checkExport("../out"), says)
			w.contains(w.file("../out/runs/a/1/artifacts/result")+w.file("../out/runs/a/1/recording/pane.cast"), "partial\n", `{"version":2`)
			if events := w.file("../out/events.jsonl"); w.checkStream(events) != 1 {
				t.Errorf("the stream has no end:\n%s", events)
			}
		})
	}
	t.Run("refused", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		w.fails(run(w, []string{"--", "true"}), 0)
		if failures := w.checkExport("../out"); failures != "[]" {
			t.Error(failures)
		}
		w.fails(run(w, []string{"--", "no-such-program"}), 125)
		if w.contains(w.checkExport("../out"), "no-such-program"); w.has("../out/runs") {
			t.Error("the earlier run is still there")
		}
		w.write("project/runs/mine", "")
		if w.fails(w.try("run", "--out", ".", "--", "touch", "ran"), 125, "not of an earlier export"); w.has("ran") || !w.has("runs/mine") {
			t.Error("it went on")
		}
	})
}

func TestExportFollowsNothingThatAnAgentPlants(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("outside/secret", "private")
	w.write("project/.olimpyx/token", "private")
	w.env = append(w.env, "K=a-private-value")
	w.belay("run", "--name", "a", "--env", "K", "--out", "out", "--artifact", "r", "--artifact", "dir/secret", "--artifact", ".olimpyx", "--", "sh", "-ec", `
		mkdir r; echo "$K"; echo fine > r/fine; mkfifo r/pipe; truncate -s 1T r/huge; ln -s ../.olimpyx/token r/inner; ln -s $0/secret r/link; ln -s $0 dir
		ln -s $0/secret out/junit.xml; ln -s $0 out/runs`, w.path("outside"))
	w.checkExport("out")
	var fates []string
	for _, a := range w.closingReceipt("a").Artifacts {
		fates = append(fates, a.Path+": "+a.Skipped)
	}
	w.contains(strings.Join(fates, "\n"), "r/fine: \n", "r/pipe: it is not a regular", "r/huge: it is too large", "r/inner: it is a symbolic", "r/link: it is a symbolic",
		"dir/secret: no file", ".olimpyx: no file")
	w.sh("! grep -r -e '^private' -e a-private-value out")
	w.fails(w.try("run", "--out", "out", "--", "sh", "-c", "rm -r out; ln -s $0 out", w.path("outside")), 1, "symbolic link")
	if got := w.sh("cd ../outside; ls; cat secret"); got != "secret\nprivate" {
		t.Errorf("outside there is %q", got)
	}
}

func TestExportNamesWhatWasTamperedWith(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.belay("run", "--name", "a", "--substrate", "builtin", "--out", "../out", "--artifact", "x", "--", "sh", "-c", "echo said | tee x")
	key := w.belay("key", "show")
	w.must(os.RemoveAll(string(w.state)))
	w.fails(w.try("verify", "../out"), 1, "untrusted", "--key")
	w.belay("verify", "../out/runs/a/1", "--key", key)
	for _, c := range []struct {
		script string
		damage evidence.Damage
		says   string
	}{
		{`sed -i '2s/"time":"2/"time":"1/' trace*`, evidence.Altered, "record 2 (opened)"},
		{`sed -i '$s/exited/killed/' trace*`, evidence.Altered, "(ended)"},
		{`sed -i 3d trace*`, evidence.Removed, "record 3"},
		{`sed -i '$d' trace*`, evidence.CutOff, "the closing receipt signed"},
		{`printf x >> trace-000001.jsonl`, evidence.Altered, "trace-000001.jsonl"},
		{`sed -i 's/"full"/"none"/' boot*`, evidence.Altered, "boot-receipt.json"},
		{`sed -i 's/"exit_code": 0/"exit_code": 1/' closing*`, evidence.Altered, "closing-receipt.json"},
		{`rm boot*`, evidence.Removed, "boot-receipt.json"},
		{`rm closing*; sed -i '$d' trace*`, evidence.Removed, "closing-receipt.json"},
		{`cp boot* closing-receipt.json`, evidence.Altered, "not a closing receipt"},
		{`echo >> recipe.json`, evidence.Altered, "recipe.json"},
		{`sed -i s/said/lied/ recording/*`, evidence.Altered, "pane.cast"},
		{`truncate -s 2 artifacts/x`, evidence.CutOff, "artifacts/x"},
		{`rm artifacts/x; mkfifo artifacts/x`, evidence.Altered, "not a regular file"},
		{`touch artifacts/y`, evidence.Added, "artifacts/y"},
		{`rm -r ../1`, evidence.Removed, "the whole run"},
		{`sed -i s/belay/other/ ../../../junit.xml`, evidence.Altered, "junit.xml"},
		{`rm ../../../manifest.json`, evidence.Removed, "manifest.json"},
	} {
		w.sh("rm -rf copy; cp -r ../out copy; cd copy/runs/a/1; " + c.script)
		r := w.try("verify", "copy", "--key", key, "--json")
		if f := decode[struct{ Fault evidence.Fault }](w, r.stdout).Fault; r.code != 1 || f.Damage != c.damage || !strings.Contains(r.stderr, c.says) {
			t.Errorf("after %s: %+v", c.script, r)
		}
	}
}
