package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/term/paneproto"
)

var version = "0.2.0"

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "system.health":
		err = report(map[string]string{"status": "prototype", "product": "minimux", "version": version})
	case len(args) > 4 && args[0] == "run" && args[1] == "--name" && args[3] == "--" && paneproto.ValidName(args[2]):
		err = run(args[2], args[4:])
	case len(args) > 6 && args[0] == "__daemon":
		err = serve(args[2], args[4], args[6:])
	default:
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func report[R any](result R) error {
	reply := paneproto.Reply[R]{JSONRPC: "2.0", OK: true, Result: result, RequestID: "local-cli"}
	return json.NewEncoder(os.Stdout).Encode(reply)
}

func socketPath(root, name string) string {
	h := fnv.New64a()
	_, _ = h.Write([]byte(root + "\x00" + name))
	if version == "0.1.1" {
		return filepath.Join(root, fmt.Sprintf("minimux-%x-%.40s.sock", h.Sum64(), name))
	}
	return filepath.Join(root, fmt.Sprintf("minimux-%d-%x.sock", os.Geteuid(), h.Sum64()))
}

// run starts a daemon that stays in the caller's session. It does not check for
// one of the same name, and takes any socket file for success.
func run(name string, argv []string) error {
	root := os.Getenv("MINIMUX_STATE_DIR")
	if !filepath.IsAbs(root) {
		return errors.New("MINIMUX_STATE_DIR must be absolute")
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, append([]string{"__daemon", "--state-dir", root, "--name", name, "--"}, argv...)...)
	if err := cmd.Start(); err != nil {
		return err
	}
	// The real command waits 2 s, which a busy test machine may overrun.
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if _, err := os.Stat(socketPath(root, name)); err == nil {
			return report(struct {
				Session   string   `json:"session"`
				DaemonPID int      `json:"daemon_pid"`
				State     string   `json:"state"`
				Argv      []string `json:"argv"`
			}{name, cmd.Process.Pid, "running", argv})
		}
	}
	return errors.New("DaemonNotRunning")
}
