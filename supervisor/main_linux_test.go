package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"testing"

	"github.com/belay/belay/supervisor"
)

// TestMain gives the examples what a user has: belay on PATH, a home, and a project as the working directory.
func TestMain(m *testing.M) {
	root, err := os.MkdirTemp("", "belay-example-")
	if err != nil {
		log.Fatal(err)
	}
	code := 1
	if err := prepareMachine(root); err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		code = m.Run()
	}
	if err := errors.Join(shutDown(root+"/state"), os.RemoveAll(root)); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

func prepareMachine(root string) error {
	out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", root+"/bin/belay", "../cmd/belay").CombinedOutput()
	if err != nil {
		return fmt.Errorf("cannot build belay: %w\n%s", err, out)
	}
	os.Clearenv()
	return errors.Join(
		os.Setenv("PATH", root+"/bin:/usr/bin:/bin"),
		os.Setenv("BELAY_STATE", root+"/state"),
		os.Setenv("HOME", root+"/home"),
		os.Mkdir(root+"/home", 0o700),
		os.Mkdir(root+"/project", 0o700),
		os.Chdir(root+"/project"),
	)
}

func shutDown(stateDir string) error {
	client, err := supervisor.NewClient(supervisor.Options{StateDir: stateDir})
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = client.Shutdown(context.Background(), 0)
	return err
}
