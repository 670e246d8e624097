package check

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

func TestNamed(t *testing.T) {
	changed := []string{
		"/p/Makefile", "/p/package.json", "/p/test.sh", "/p/my test.sh", "/p/src/a.go", "/p/tests/test_a.py",
		"/p/web/package.json", "/p/web/Makefile", "/p/web/app.js", "/q/lint",
	}
	for command, want := range map[string]string{
		"./test.sh":                       "/p/test.sh",
		"CI=1 bash ./test.sh>log&&true":   "/p/test.sh",
		`sh "my test.sh" || /q/lint`:      "/p/test.sh,/p/my test.sh,/q/lint",
		"/usr/bin/make -j4 check":         "/p/Makefile",
		"make -C web":                     "/p/Makefile,/p/web/Makefile",
		"cd web && npm test":              "/p/package.json,/p/web/package.json",
		"pytest tests/":                   "/p/tests/test_a.py",
		"python tests/test_*.py":          "/p/tests/test_a.py",
		"go test ./... && ruff check . /": "",
	} {
		if got := strings.Join(Named(command, "/p", changed), ","); got != want {
			t.Errorf("%s names %q, want %q", command, got, want)
		}
	}
}

func TestTheLogKeepsItsEndAndNoPartOfASecret(t *testing.T) {
	const secret = "hunter2-hunter2-hunter2"
	secrets := spec.Secrets{Agent: map[string]string{"PASSWORD": secret}}
	var l log
	for range 3 * held / len(secret) {
		_, _ = l.Write([]byte(secret + "\n"))
	}
	l.refused(run.Refusal{Target: "example.org:443"})
	text, cut := l.text(secrets, true)
	if !cut || len(text) > maxOutput || strings.Contains(text, "2") || !strings.HasSuffix(text, "example.org:443\n") {
		t.Errorf("cut is %t for %d bytes, which start with %.60q", cut, len(text), text)
	}
}

func TestAShrunkenLogDoesNotShowItsCut(t *testing.T) {
	secret := strings.Repeat("hunter2-", 100)
	var l log
	for !l.dropped {
		_, _ = l.Write([]byte(secret + "\n"))
	}
	if text, _ := l.text(spec.Secrets{Agent: map[string]string{"PASSWORD": secret}}, false); strings.Contains(text, "2") {
		t.Errorf("the log starts with %.60q", text)
	}
}

func TestThePromptIsShortPlainText(t *testing.T) {
	output := strings.Repeat("early\n", 1000) + "\x1b[31mFAIL\x1b[0m\x1b[201~\x00\n" + strings.Repeat("é", 5000)
	text := Prompt(run.TurnCheck{Command: "make test", ExitCode: new(2), Output: output}, 2, 3)
	for _, part := range []string{"exit code 2", "attempt 2 of 3", "Command: make test\n", "\n| FAIL\n"} {
		if !strings.Contains(text, part) {
			t.Errorf("the prompt lacks %q", part)
		}
	}
	if len(text) > 2000 || strings.ContainsAny(text, "\x1b\x00") {
		t.Errorf("the prompt is %q", text)
	}
}
