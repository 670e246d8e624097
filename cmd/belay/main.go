// Belay runs AI agents in sandboxed terminal panes.
package main

import (
	"os"

	"github.com/belay/belay/internal/app/cli"
)

func main() { os.Exit(cli.Main(os.Args)) }
