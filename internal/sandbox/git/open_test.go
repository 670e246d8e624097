package git

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestNoRefMovesAfterAGitWasKilled(t *testing.T) {
	dir := t.TempDir()
	if out, err := exec.CommandContext(t.Context(), "git", "init", "-q", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	repo, err := Store(t.TempDir()).Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer repo.Close()
	blob, err := repo.WriteObject(t.Context(), "blob", "text")
	if repo.Gitlink(t.Context(), blob, "lib"); err != nil || repo.Killed() != nil {
		t.Fatalf("a plain failure counts as a kill: %v, %v", err, repo.Killed())
	}
	program := repo.program
	repo.program = dir + "/doomed"
	if err := os.WriteFile(repo.program, []byte("#!/bin/sh\nkill -9 $$\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	repo.Gitlink(t.Context(), blob, "lib")
	repo.program = program
	err = repo.UpdateRef(t.Context(), RefUpdate{Ref: "refs/tags/a", New: blob})
	if err == nil || !strings.Contains(err.Error(), "git ls-tree") {
		t.Errorf("got %v", err)
	}
}
