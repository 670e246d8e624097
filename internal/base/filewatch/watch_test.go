package filewatch

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

func TestEveryWayOfSavingIsSeen(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "dir", "file")
	var files Files
	defer files.Close()
	var followers sync.WaitGroup
	defer followers.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var seen atomic.Value
	followers.Go(func() {
		files.Follow(ctx, []string{path}, func() {
			text, _ := os.ReadFile(path)
			seen.Store(string(text))
		})
	})
	for i, script := range []string{
		"mkdir dir; echo $0 > dir/file",
		"echo $0 > dir/file",
		"echo $0 > dir/new; mv dir/new dir/file",
		"mv dir/file dir/file~; echo $0 > dir/file",
		"mkdir other; echo $0 > other/target; ln -sf ../other/target dir/file",
		"echo $0 > other/target",
		"mv dir gone; mkdir dir; echo $0 > dir/file",
		"echo $0 > dir/file",
	} {
		want := string(rune('a' + i))
		// Another follower of the same directory comes and goes.
		done, stop := context.WithCancel(ctx)
		files.Follow(done, []string{path + "2"}, stop)
		cmd := exec.Command("sh", "-ec", script, want)
		if cmd.Dir = root; cmd.Run() != nil {
			t.Fatal(script)
		}
		testenv.Eventually(t, script, func() bool { return seen.Load() == want+"\n" })
	}
}
