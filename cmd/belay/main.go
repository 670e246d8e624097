// Belay runs AI agents in terminal panes, each in a sandbox and each on a rope.
package main

import (
	"os"

	"github.com/belay/belay/internal/app/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
