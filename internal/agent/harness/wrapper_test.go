package harness

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/profile"
)

func TestFlagsFollowTheHarnessesOwnWord(t *testing.T) {
	h, err := New(profile.Profile{Version: profile.Version, Name: "claude", HostKind: "other", Launch: profile.Setup{
		Bare: []string{"mcp"}, Args: `{{if not (.Has "-c")}}--it's{{end}}`,
	}})
	must(t, err)
	// Words are separated by commas, and nothing is wanted where it is refused.
	for command, want := range map[string]string{
		"/bin/claude,claude":                       "--it's,claude",
		"env,X=1,claude,-p":                        "X=1,claude,--it's,-p",
		"env,X=a/claude,/opt/claude":               "X=a/claude,/opt/claude,--it's",
		"env,claude,mcp":                           "claude,mcp",
		"npx,-y,@anthropic-ai/claude-code@2.1,-p":  "-y,@anthropic-ai/claude-code@2.1,--it's,-p",
		"direnv,exec,.,claude":                     "exec,.,claude,--it's",
		"./mine,--model,claude":                    "--it's,--model,claude",
		"node,cli.js,-p":                           "cli.js,--it's,-p",
		"sh,-c,claude":                             `-c,claude '--it'\''s'`,
		"bash,-lc,cd claude && X=1 claude -p; pwd": `-lc,cd claude && X=1 claude '--it'\''s' -p; pwd`,
		"sh,-c,exec claude -c":                     "-c,exec claude -c",
		`sh,-c,exec "$@",sh,claude`:                `-c,exec "$@",sh,claude,--it's`,
		"sh,-c,claude || claude":                   "",
		"sh,-c,./start":                            "",
		"env,X=1,other":                            "",
	} {
		words := strings.Split(command, ",")
		args, _, err := h.Prepare(Launch{Program: words[0], Args: words[1:], Home: t.TempDir()})
		if got := strings.Join(args, ","); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", command, got, err)
		}
	}
}
