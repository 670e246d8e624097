package harness

import (
	"strings"
	"testing"
)

func TestOwnPrompt(t *testing.T) {
	given := OwnPrompt{Given: true}
	// The harness, and then its command, with a comma between the words.
	for line, want := range map[string]OwnPrompt{
		"claude claude":                                       {},
		"claude claude,-p,hello":                              {Headless: "-p"},
		"claude npx,@anthropic-ai/claude-code,--print":        {Headless: "--print"},
		"claude sh,-c,cd src && claude -p 'a b'":              {Headless: "-p"},
		"claude claude,hello":                                 given,
		"claude claude,--model,opus,hello":                    given,
		"claude claude,--dangerously-skip-permissions,hello":  given,
		"claude env,X=1,claude,--,hello":                      given,
		"claude claude,--model,opus,--allowedTools,Bash,Edit": {},
		"claude claude,--resume,abc":                          {},
		"claude claude,mcp,list":                              {},
		"claude ./wrapper,staging":                            {},
		"claude sh,-c,claude --name 'a b' > log":              {},
		"codex codex,-m,gpt,exec,hello":                       {Headless: "exec", Given: true},
		"codex codex,-p,work,-c,a=b":                          {},
		"codex codex,--search,hello":                          given,
		"codex codex,resume,--last":                           {},
		"gemini gemini,--prompt=hello":                        {Headless: "--prompt"},
		"gemini gemini,-i,hello":                              given,
		"opencode opencode,run,hello":                         {Headless: "run"},
		"opencode opencode,src":                               {},
		"pi pi,-p,hello":                                      {Headless: "-p"},
		"generic sh,-p,hello":                                 {},
	} {
		name, command, _ := strings.Cut(line, " ")
		profile, err := Find(name, "", "")
		if err != nil {
			t.Fatal(err)
		}
		h, err := New(profile)
		if err != nil {
			t.Fatal(err)
		}
		if got := h.OwnPrompt(strings.Split(command, ",")); got != want {
			t.Errorf("%s: got %+v, want %+v", line, got, want)
		}
	}
}
