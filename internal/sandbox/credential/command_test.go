package credential

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/policies"
)

func TestACommandUsesNothingOfAnAgents(t *testing.T) {
	home := fspath.Real(t.TempDir())
	project := filepath.Join(home, "my project")
	for _, err := range []error{
		os.Mkdir(project, 0o700), os.Mkdir(home+"/bin", 0o700),
		os.WriteFile(project+"/cat", []byte("#!/bin/sh\necho planted\n"), 0o700),
		os.Symlink(project+"/cat", home+"/bin/linked"), os.WriteFile(home+"/token", []byte(token), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	r := Runner{
		Env: map[string]string{
			"HOME": home, "PATH": ".:" + project + ":" + home + "/bin:/usr/bin:/bin", "VAULT": "mine", "PYTHONPATH": "/lib:" + project,
		},
		Tainted: func(path string) bool { return fspath.Within(fspath.Real(path), project) },
	}
	shell := func(line string) policies.Command { return policies.Command{"sh", "-c", line} }
	for _, c := range []struct {
		command policies.Command
		want    string
	}{
		{shell("cat ~/token"), token},
		{policies.Command{"cat", home + "/token"}, token},
		{shell(`echo "$VAULT,$(printenv PYTHONPATH),$(pwd)"`), "mine,,/\n"},
		{shell("echo " + token + "; echo " + token + " >&2; exit 3"), "its command failed (exit status 3)"},
		{shell("true | linked"), "an agent can write"},
		{shell(`sh "$HOME/my project/cat"`), "an agent can write"},
		{policies.Command{"sh", project + "/later.sh"}, "an agent can write"},
		{shell("./cat"), "is relative"},
		{policies.Command{"absent"}, `no program "absent"`},
	} {
		var got string
		_, err := r.Check(c.command)
		if err == nil {
			got, err = r.Run(t.Context(), c.command)
		}
		if err == nil && got != c.want || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), token)) {
			t.Errorf("%q gave %q, %v", c.command, got, err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := r.Run(ctx, shell("sleep 1000 & wait")); !strings.Contains(fmt.Sprint(err), "took over") {
		t.Errorf("a command that hangs gave %v", err)
	}
}

func TestACommandDiesWithItsKeeper(t *testing.T) {
	const role = "BELAY_TEST_AS_KEEPER"
	if os.Getenv(role) != "" {
		// The pause is for the keeper to tie the command to itself.
		c := exec.Command("/bin/sh", "-c", "(sleep 60; echo outlived) & sleep 1; kill -KILL $PPID; wait")
		c.Stdout, c.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: true}
		t.Fatal(runTethered(c))
	}
	t.Parallel()
	keeper := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	keeper.Env = append(os.Environ(), role+"=1")
	// The output ends only when the last process that holds it has.
	if out, err := keeper.Output(); len(out) > 0 || fmt.Sprint(err) != "signal: killed" {
		t.Errorf("the keeper ended with %v, and then came %q", err, out)
	}
}
