package inbox

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/keeper/driver/typist"
)

var awkward = []string{
	"\n", "\r", "\x1b[201~", "\x03", "\x04", "\x7f", "\u009b", "\u202e", "\u2028", "\U000e0041", "</inbox>", `"}]`, `\`, "'", "\t", "é", "😀",
	"/exit", "!touch made", "; touch made;", "$(touch made)", "`touch made`", "@notes.txt", "[belay]", strings.Repeat("long ", 900),
}

func TestNoTextLeavesItsFrame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() (s string) {
		for range 1 + random.IntN(12) {
			s += awkward[random.IntN(len(awkward))]
		}
		return s
	}
	var typedAtAShell string
	for _, name := range []string{"generic", "claude", "codex", "gemini", "opencode", "pi"} {
		profile, err := harness.Find(name, "", "")
		if err != nil {
			t.Fatal(err)
		}
		h, _ := harness.New(profile)
		for range 40 {
			f, sent := frame{plain: profile.Generic}, []item{}
			for len(sent) < 5 {
				it := item{Type: "message.created", From: &sender{Name: text()}, Title: text(), Text: text()}
				if !f.add(it) {
					break
				}
				sent = append(sent, it)
			}
			prompt := f.String()
			if _, err := harness.CleanPrompt(prompt, false, h); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if _, err := typist.Encode(prompt, typist.Modes{Canonical: f.plain}); err != nil || strings.ContainsAny(prompt, "\n@$") || strings.Count(prompt, "<") != 2 {
				t.Fatalf("%s: %v in %q", name, err, prompt)
			}
			var got []item
			if err := json.Unmarshal([]byte(prompt[strings.Index(prompt, opening)+len(opening):len(prompt)-len(closing)]), &got); err != nil || len(got) != len(sent) {
				t.Fatalf("%s: %d of %d items, %v", name, len(got), len(sent), err)
			}
			for i, it := range got {
				if !strings.HasPrefix(sent[i].Text, it.Text) || it.Text != sent[i].Text && !it.Cut {
					t.Fatalf("%s: %q came as %+v", name, sent[i].Text, it)
				}
			}
			if f.plain {
				typedAtAShell += prompt + "\n"
			}
		}
	}
	shell := exec.CommandContext(t.Context(), "sh")
	shell.Dir, shell.Stdin = t.TempDir(), strings.NewReader(typedAtAShell)
	out, err := shell.CombinedOutput()
	if made, _ := os.ReadDir(shell.Dir); err != nil || len(out)+len(made) > 0 {
		t.Errorf("a shell acted on a prompt: %v %s %v", err, out, made)
	}
}
