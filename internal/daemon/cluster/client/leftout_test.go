package client

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox/git"
)

func TestLFSFilesAndSubmodulesAreNoted(t *testing.T) {
	dir := t.TempDir()
	for _, step := range [][2]string{
		{`git init -q; echo '# *.bin filter=lfs' >.gitattributes`, ""},
		{`mkdir art; echo '*.png filter=lfs' >art/.gitattributes`, "the contents of LFS files"},
		{`rm -r art; git config -f .gitmodules submodule.lib.path lib`, "the contents of submodules"},
	} {
		cmd := exec.Command("sh", "-ec", step[0]+"; git add .; git -c user.name=A -c user.email=a@b commit -qm x; git rev-parse HEAD")
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
		commit, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		repo, err := git.Store("").Open(dir)
		if err != nil {
			t.Fatal(err)
		}
		var noted string
		for _, note := range notInObjects(t.Context(), repo, strings.TrimSpace(string(commit))) {
			noted += note.Subject
		}
		repo.Close()
		if noted != step[1] {
			t.Errorf("after %s, it notes %q", step[0], noted)
		}
	}
}
