package proc

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"
)

func TestAnIDNamesOneProcess(t *testing.T) {
	cmd := exec.Command("sleep", "3600")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	id, err := Find(cmd.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	listed := func() bool {
		all, err := Descendants(os.Getpid())
		return err == nil && slices.ContainsFunc(all, func(p Process) bool { return p.ID == id })
	}
	for _, other := range []ID{{}, {id.PID, id.Start + 1, id.Boot}, {id.PID, id.Start, "an earlier boot"}} {
		if err := other.Kill(t.Context()); err != nil || other.Alive() || !id.Alive() || !listed() {
			t.Fatalf("%+v was taken for %+v (%v)", other, id, err)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := id.Wait(cancelled); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}
	if err := id.Kill(t.Context()); err != nil || id.Alive() || listed() {
		t.Errorf("a zombie counts as alive (%v)", err)
	}
}
