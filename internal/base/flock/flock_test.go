package flock

import (
	"errors"
	"os"
	"os/exec"
	"testing"
)

func TestCloseReleasesALockThatAChildHasACopyOf(t *testing.T) {
	path := t.TempDir() + "/lock"
	lock, err := Try(path)
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), "sleep", "600")
	child.ExtraFiles = []*os.File{lock.File}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })
	if _, err := Try(path); !errors.Is(err, ErrHeld) {
		t.Fatalf("before Close, Try gave %v", err)
	}
	if err := lock.Close(); err != nil {
		t.Fatal(err)
	}
	again, err := Try(path)
	if err != nil {
		t.Fatalf("after Close, Try gave %v", err)
	}
	_ = again.Close()
}
