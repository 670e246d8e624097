package server

import (
	"log"
	"time"

	"github.com/belay/belay/internal/agent/briefing"
	"github.com/belay/belay/internal/base/wait"
)

// pruneHandoffs deletes old ones for as long as the server runs.
func (s *server) pruneHandoffs() {
	for running := true; running; running = wait.Sleep(s.ctx, time.Hour) {
		if _, err := briefing.Handoffs(s.dir.Handoffs()).Prune(); err != nil {
			log.Print(err)
		}
	}
}
