// Command probe is an agent for tests of the sandbox. It reads a JSON object of
// acts, each a verb and its arguments, tries them, and prints an object that
// has each one's error, or "" if it succeeded.
//
// With arguments, as `probe REFUSAL COMMAND...`, it instead runs the command on
// what seems a more restrictive host.
package main

import (
	"encoding/json"
	"fmt"
	"os"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) > 2 {
		return launch(os.Args[1], os.Args[2:])
	}
	var acts map[string][]string
	if err := json.NewDecoder(os.Stdin).Decode(&acts); err != nil {
		return err
	}
	outcomes := map[string]string{}
	for name, act := range acts {
		outcomes[name] = ""
		if err := verbs[act[0]](act[1:]); err != nil {
			outcomes[name] = err.Error()
		}
	}
	return json.NewEncoder(os.Stdout).Encode(outcomes)
}
