package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

// agentPath has a directory whose name a shell would expand, or take for a pattern.
const agentPath = `/run/belay/bin:/it's a "$dir" [x]*:/usr/bin:/bin`

func prepareShells(t *testing.T, home, path string) {
	t.Helper()
	prepare(t, "generic", Launch{Home: home, Env: map[string]string{"PATH": path}})
}

// loginPath returns the PATH of a login shell. The shell starts with a PATH that is not
// the agent's, as if /etc/profile had set it, so that the test means the same on any host.
func loginPath(t *testing.T, shell, home string) string {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, shell), "-lc", `printf '\n%s' "$PATH"`)
	cmd.Env = []string{"HOME=" + home, "PATH=/usr/local/bin:/usr/bin:/bin"}
	out, err := cmd.Output()
	must(t, err)
	return string(out[strings.LastIndexByte(string(out), '\n')+1:])
}

func TestLoginShellsGetTheAgentsPath(t *testing.T) {
	for _, shell := range []string{"sh", "bash", "zsh"} {
		t.Run(shell, func(t *testing.T) {
			home := t.TempDir()
			prepareShells(t, home, "/last/run")
			prepareShells(t, home, agentPath)
			got := loginPath(t, shell, home)
			if !strings.HasPrefix(got, agentPath+":") || strings.Count(got, agentPath) != 1 {
				t.Errorf("PATH is %s", got)
			}
			if strings.Contains(got, "/last/run") {
				t.Errorf("PATH still has the last run's: %s", got)
			}
		})
	}
}

func TestTheAgentsOwnLoginFilesStillCount(t *testing.T) {
	const own = `PATH=/own:$PATH`
	ways := map[string]func(t *testing.T, home, file string){
		"written": func(t *testing.T, home, file string) {
			write(t, file, own)
			prepareShells(t, home, agentPath)
			prepareShells(t, home, agentPath)
			if text := read(t, file); strings.Count(text, loadPathScript) > 1 {
				t.Errorf("the file grows at each launch:\n%s", text)
			}
		},
		"linked": func(t *testing.T, home, file string) {
			target := filepath.Join(t.TempDir(), "dotfile")
			write(t, target, own)
			must(t, os.Symlink(target, file))
			prepareShells(t, home, agentPath)
			prepareShells(t, home, agentPath)
			if read(t, target) != own || strings.Contains(read(t, file), own) && filepath.Base(file) != ".bash_login" {
				t.Error("the link was followed")
			}
		},
		"appended to during the run": func(t *testing.T, home, file string) {
			prepareShells(t, home, agentPath)
			must(t, exec.Command("sh", "-c", `echo "$0" >>"$1"`, own, file).Run())
		},
	}
	for _, c := range []struct{ shell, file string }{
		{"sh", ".profile"}, {"zsh", ".zprofile"},
		{"bash", ".profile"}, {"bash", ".bash_profile"}, {"bash", ".bash_login"},
	} {
		for way, leave := range ways {
			t.Run(c.shell+"/"+c.file+"/"+way, func(t *testing.T) {
				home := t.TempDir()
				leave(t, home, filepath.Join(home, c.file))
				if got := loginPath(t, c.shell, home); !strings.HasPrefix(got, "/own:"+agentPath+":") {
					t.Errorf("PATH is %s", got)
				}
			})
		}
	}
}

func TestOddLoginFilesAreLeftAlone(t *testing.T) {
	home := t.TempDir()
	must(t, syscall.Mkfifo(home+"/.profile", 0o600))
	write(t, home+"/.zprofile/kept", "mine")
	write(t, home+"/.bash_profile", "")
	must(t, os.Truncate(home+"/.bash_profile", maxConfig+1))
	prepareShells(t, home, agentPath)
	if read(t, home+"/.zprofile/kept") != "mine" || len(read(t, home+"/.bash_profile")) != maxConfig+1 {
		t.Error("the agent's files have changed")
	}
}
