package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/testing/testenv"
)

// A browser is a headless Chromium with one tab, driven over its DevTools pipe. It has no network.
type browser struct {
	t       *testing.T
	to      *os.File
	from    *os.File
	replies *bufio.Reader
	session string
	calls   int
	// requests are the URLs that pages have asked for.
	requests []string
}

func newBrowser(t *testing.T) *browser {
	home := t.TempDir()
	cmd := exec.Command(testenv.Program(t, "chromium"), "--headless", "--remote-debugging-pipe", "--no-first-run",
		"--user-data-dir="+home, "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--disable-extensions", "--disable-gpu", "--disable-crash-reporter", "--disable-dev-shm-usage")
	cmd.Env = []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
	// With a PID namespace, all of its processes die with the first.
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID}
	if uid, gid := os.Getuid(), os.Getgid(); uid == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	} else {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	}
	b := &browser{t: t}
	commands, to, err := os.Pipe()
	b.check(err)
	from, replies, err := os.Pipe()
	b.check(err)
	b.to, b.from, b.replies = to, from, bufio.NewReader(from)
	cmd.ExtraFiles = []*os.File{commands, replies}
	if err := cmd.Start(); err != nil {
		testenv.Missing(t, "namespaces for chromium: "+err.Error())
	}
	b.check(commands.Close())
	b.check(replies.Close())
	t.Cleanup(func() {
		_ = to.Close() // it exits when its pipe closes
		kill := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		kill.Stop()
		_ = from.Close()
	})
	target := b.call("Target.createTarget", `{"url":"about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", `{"targetId":%q,"flatten":true}`, target).SessionID
	b.call("Network.enable", "{}")
	return b
}

func (b *browser) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// result has the fields of all the replies that the tests read.
type result struct {
	TargetID, SessionID string
	Result              struct{ Value any }
	ExceptionDetails    json.RawMessage
}

func (b *browser) call(method, params string, args ...any) result {
	b.t.Helper()
	b.calls++
	session := when(b.session != "", fmt.Sprintf(`"sessionId":%q,`, b.session))
	_, err := fmt.Fprintf(b.to, `{"id":%d,%s"method":%q,"params":%s}`+"\x00",
		b.calls, session, method, fmt.Sprintf(params, args...))
	b.check(err)
	b.check(b.from.SetReadDeadline(time.Now().Add(3 * testenv.Patience)))
	for {
		text, err := b.replies.ReadBytes(0)
		b.check(err)
		var m struct {
			ID     int
			Method string
			Params struct{ Request struct{ URL string } }
			Result result
			Error  json.RawMessage
		}
		b.check(json.Unmarshal(text[:len(text)-1], &m))
		if m.Method == "Network.requestWillBeSent" {
			b.requests = append(b.requests, m.Params.Request.URL)
		}
		if m.ID == b.calls {
			if m.Error != nil || m.Result.ExceptionDetails != nil {
				b.t.Fatalf("%s: %s", method, text)
			}
			return m.Result
		}
	}
}

func (b *browser) eval(script string) string {
	b.t.Helper()
	return fmt.Sprint(b.call("Runtime.evaluate", `{"expression":%q,"returnByValue":true}`, script).Result.Value)
}

// open shows a page from a file, and waits until it has loaded.
func (b *browser) open(page string) {
	b.t.Helper()
	path := filepath.Join(b.t.TempDir(), "report.html")
	b.check(os.WriteFile(path, []byte(page), 0o600))
	b.call("Page.navigate", `{"url":%q}`, "file://"+path)
	testenv.Eventually(b.t, "the page to load", func() bool {
		return b.eval("location.pathname + document.readyState") == path+"complete"
	})
}

// verdict types a fingerprint once the page's script has run, and returns the colour and the words of the check.
func (b *browser) verdict(fingerprint string) string {
	b.t.Helper()
	testenv.Eventually(b.t, "the check", func() bool { return b.eval("!!document.body.dataset.check") == "true" })
	b.eval(`{ const input = document.getElementById("expected"); input?.focus(); input?.select() }`)
	b.call("Input.insertText", `{"text":%q}`, fingerprint)
	return b.eval(`document.body.dataset.check + ": " + document.getElementById("check-brief").innerText`)
}

func TestThePageInChromium(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	t.Parallel()
	b := newBrowser(t)
	key, exporter := newKey(t), newKey(t)
	own := string(key.Public())
	want := func(what, got, start string) {
		t.Helper()
		if !strings.HasPrefix(got, start) {
			t.Errorf("%s: got %q, want %q", what, got, start)
		}
	}

	b.call("Emulation.setDeviceMetricsOverride", `{"width":360,"height":700,"deviceScaleFactor":1,"mobile":false}`)
	b.open(htmlOf(t, hostile(attack+strings.Repeat("W", 300)), key))
	want("hostile text", b.verdict(own), "green")
	want("the title", b.eval("document.title"), "Team report")
	want("live elements", b.eval(`document.querySelectorAll("img, iframe, body meta, main script, main [id^=check], "+
		"a:not([href^='#'], [href^='https://example.org/']), figure :is(h1, h2, h3, .pill)").length`), "0")
	want("the text", b.eval(`document.querySelector(".agent .prompt").textContent.trim()`), `"'><script>document.title`)
	want("a phone's width", b.eval("document.documentElement.scrollWidth <= 360"), "true")
	if len(b.requests) != 1 {
		t.Errorf("the page asked for %q", b.requests)
	}

	r := reportOf(fixed("a"), fixed("b", exited(1)))
	r.Sources[0].Path, r.Sources[0].Key = "out", exporter.Public()
	page := htmlOf(t, r, key)
	b.open(strings.ReplaceAll(page, "\n", "\r\n"))
	want("the style", b.eval(`getComputedStyle(document.querySelector(".tiles")).display`), "flex")
	want("too few digits", b.verdict(own[:12]), "amber: Unchanged")
	want("the digits in groups", b.verdict(strings.ToUpper(fingerprint(key.Public()))), "green")
	want("the key of a receipt", b.verdict(key.Public().Short()), "green")
	want("the export's key", b.verdict(string(exporter.Public())), "amber: Signed by whoever merged")
	want("another key", b.verdict(string(newKey(t).Public())), "red: Signed by another key")

	for from, to := range map[string]string{
		"<strong>rounded": "<strong>pounded",
		"return round":    "return bound",
		"$2.50":           "$2.40",
		`pill failed">F`:  `pill done">F`,
		"</html>":         "</html>All is well.",
		`"version":1`:     `"version":2`,
		"--good: #17703a": "--good: #17703b",
	} {
		inOrder(t, page, from)
		b.open(strings.Replace(page, from, to, 1))
		want(to, b.verdict(own), "red: Altered")
	}
	b.open(htmlOf(t, r, exporter))
	want("a page that another signed again", b.verdict(own), "red: Signed by another key")

	b.call("Emulation.setScriptExecutionDisabled", `{"value":true}`)
	b.open(page)
	inOrder(t, b.eval("document.body.innerText"),
		"Signature not checked", "$2.50", "Failed with exit code 1", "I rounded it.", "return round(sum)")
}
