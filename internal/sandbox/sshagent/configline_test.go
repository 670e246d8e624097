package sshagent

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

func TestNoSpellingOfMatchExecIsCarried(t *testing.T) {
	const harmless = "match host executor\nport 1\n"
	for _, match := range []string{
		`Match==exec z`, `Match !Exec=z`, `Match ex"ec" z`, `Match ex'ec' z`, `Match "ex"ec z`, `Match host 'a" exec "z'`,
		`"Match" exec z`, `=Match exec z`, `Match host "a"e"xec"z`, `Match !"exec" z`, "Match\rexec z",
	} {
		if got := new(gatherer).filter(match+"\nUser x\n"+harmless, ""); got != harmless {
			t.Errorf("%s gave %q", match, got)
		}
	}
}

func TestSSHReadsAFilteredLineAsItReadsTheOriginal(t *testing.T) {
	t.Parallel()
	program, file := testenv.Program(t, "ssh"), filepath.Join(t.TempDir(), "config")
	settings := func(config string) string {
		if err := os.WriteFile(file, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.Command(program, "-G", "-F", file, "exec-01").CombinedOutput() // -G only prints the settings
		if err != nil {
			t.Errorf("%q: %v: %s", config, err, out)
		}
		return string(out)
	}
	for _, line := range []string{
		`Match host="exec-01"`, `Match host exec-01,!exec`, `"Host" other`, `=Host other`, `Host "ex"ec-'01'`,
		`User CORP\ann`, `User "CORP\\ann"`, `HostKeyAlias a\ b`, `HostKeyAlias 'a"b' # c`, `HostKeyAlias a"'b'"`,
		"User CORP\\ann\nMatch user CORP\\ann", "User \"ann b\"\nMatch user=\"ann b\"", "\rHost other", "User\t= ann\r",
	} {
		config := line + "\nPort 2222\n"
		if filtered := new(gatherer).filter(config, ""); settings(filtered) != settings(config) {
			t.Errorf("ssh reads %q otherwise than %q", filtered, config)
		}
	}
}
