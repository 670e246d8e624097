package release

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	want := golden(t, "commands", func(t *testing.T, v *version) facts { return describeCommands(t, v) })
	// A released command may become hidden, and still work.
	checkKept(t, want, describeCommands(t, today(t), "DUMP_HIDDEN=1"))
}

// describeCommands builds belay with a copy of cobra that prints the commands in place of running one.
// Help will not do: it shows no hidden flag, and shows a word such as "file" in place of a flag's type.
func describeCommands(t *testing.T, v *version, env ...string) facts {
	const cobra = "github.com/spf13/cobra"
	const execute = "func (c *Command) ExecuteC() (cmd *Command, err error) {"
	source, err := output(v.source, "go", "list", "-f", "{{.Dir}}", cobra)
	must(t, err)
	before, after, ok := strings.Cut(readFile(t, source+"/command.go"), execute)
	if !ok {
		t.Fatalf("cobra no longer has %q", execute)
	}
	// The copy keeps one path from run to run, so that the build cache has all that imports it.
	dump := readFile(t, "testdata/dump_commands.go.txt")
	patched := filepath.Join(cacheDir(), fmt.Sprintf("cobra-%.8x", sha256.Sum256([]byte(source+dump))))
	must(t, makeOnce(patched, func(path string) error {
		if err := os.CopyFS(path, os.DirFS(source)); err != nil {
			return err
		}
		writeFile(t, path+"/command.go", before+execute+"dumpCommands(c.Root())"+after)
		writeFile(t, path+"/dump.go", dump)
		return nil
	}))
	work := t.TempDir()
	writeFile(t, work+"/go.sum", readFile(t, v.source+"/go.sum"))
	writeFile(t, work+"/go.mod", readFile(t, v.source+"/go.mod"))
	_, err = output(v.source, "go", "mod", "edit", "-replace", cobra+"="+patched, work+"/go.mod")
	must(t, err)
	dumper := filepath.Join(work, "belay")
	must(t, v.compile(dumper, "-modfile", work+"/go.mod", "./cmd/belay"))

	m := newMachine(t, dumper)
	m.env = append(m.env, env...)
	found := facts{}
	// Under the name olimpyx, belay has the commands that an agent gets.
	must(t, os.Symlink("belay", m.bin+"/olimpyx"))
	printed := m.belay("--help") + m.succeed(m.bin+"/olimpyx", "--help")
	for _, line := range strings.Split(strings.TrimSpace(printed), "\n") {
		found[line] = true
	}
	return found
}

// misuses are command lines that start nothing, besides each command with an unknown flag.
var misuses = []string{
	"", "nonsense", "--version", "help", "help spawn", "owner", "owner nonsense", "memory nonsense",
	"spawn", "spawn a", "spawn a --restart sometimes -- true", "spawn a --mcp x -- true", "spawn ../a -- true",
	"spawn a --prompt x --prompt-file y -- true", "spawn a --timeout soon -- true", "spawn a --waive tier -- true",
	"run", "run --restart sometimes -- true", "run --policy absent.toml -- true", "run --timeout soon -- true",
	"stop", "stop a b", "stop a --grace soon", "stop a --generation x", "restart", "rm", "attach", "read", "replay",
	"send", "send a", "send a text --stdin", "keys a", "control a", "wait", "wait a --until never", "wake",
	"status a b", "status --host=", "stop a --host one,two", "events a b", "export", "inspect a", "inspect a nonsense",
	"receipt", "verify", "up a b", "up absent.toml", "up absent.toml --wait", "down a b", "init a b", "shutdown now",
	"policy check", "policy check absent.toml", "policy apply", "policy suggest", "recipe check", "ground a",
	"key new", "handoff read", "handoff write", "memory recall", "memory remember", "memory forget", "memory update",
	"lock acquire", "lock release", "lock renew", "tool add a", "tool rm", "hub add-owner", "owner enroll",
	"owner message", "owner task create a", "owner stop", "notify set", "store keygen", "store rekey", "version 2",
}

// processModes are the hidden commands that keepers, harnesses and other hosts run. A released process may run them on
// today's executable. Those that only a real run can give what they need are misused here, which shows that they are
// known; the upgrade and ssh tests run them.
var processModes = []string{
	"keep", "keep absent", "__init extra", "__mux", "__supervise", "__supervise a b c", "__supervise STATE --brief",
	"__remote", "__forward", "__forward extra", "__probe", "__probe extra", "uptake", "uptake nonce",
	"hook", "hook Stop",
}

func TestExitCodesAndProcessModes(t *testing.T) {
	t.Parallel()
	observe := func(t *testing.T, v *version) facts {
		m := newMachine(t, v.belay(t))
		found := facts{}
		for _, line := range append(withUnknownFlag(t), misuses...) {
			found.add(strings.TrimSpace("belay "+line), fmt.Sprint("exit ", m.try(strings.Fields(line)...).code))
		}
		for _, line := range processModes {
			r := m.try(strings.Fields(strings.ReplaceAll(line, "STATE", m.state))...)
			found.add("belay "+line, fmt.Sprint("exit ", r.code))
			mode, _, _ := strings.Cut(line, " ")
			if !strings.Contains(r.stderr, fmt.Sprintf("unknown command %q", mode)) {
				found.add("belay "+mode, "known")
			}
		}
		return found
	}
	checkKept(t, golden(t, "exits", observe), observe(t, today(t)))
}

// withUnknownFlag returns each released command, with a flag that it does not have.
func withUnknownFlag(t *testing.T) (lines []string) {
	commands := readFile(t, goldenPath("commands"))
	if *update { // that file is being written
		commands = strings.Join(describeCommands(t, released(t)).sorted(), "\n")
	}
	for _, line := range strings.Split(commands, "\n") {
		if command, ok := strings.CutSuffix(line, ": command"); ok && strings.HasPrefix(command, "belay") {
			lines = append(lines, strings.TrimSpace(strings.TrimPrefix(command, "belay")+" --no-such-flag"))
		}
	}
	return lines
}
