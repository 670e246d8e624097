package statedir

import (
	"context"
	"os/exec"
	"sync"
	"testing"
)

func TestAnInstalledCopyRunsAtOnceInABusyProcess(t *testing.T) {
	script := t.TempDir() + "/belay"
	if err := exec.Command("sh", "-c", `echo '#!/bin/sh' > "$0"`, script).Run(); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop()
	for range 8 {
		busy.Go(func() {
			for ctx.Err() == nil {
				_ = exec.Command("true").Run()
			}
		})
	}
	for range 100 {
		path, err := Dir(t.TempDir()).Install(script)
		if err == nil {
			err = exec.Command(path).Run()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
