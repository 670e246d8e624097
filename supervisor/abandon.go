package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/belay/belay/internal/proc"
	"github.com/belay/belay/internal/tempo"
)

// directoryCheck is how often the supervisor makes sure of its state directory.
const directoryCheck = 2 * time.Second

// keepsDirectory returns true when the server exits, and false if its state
// directory is deleted or moved before that.
func (s *server) keepsDirectory(lock *os.File) bool {
	held, unknown := lock.Stat()
	for tempo.Sleep(s.ctx, directoryCheck) {
		now, err := os.Stat(s.dir.Lock())
		if errors.Is(err, fs.ErrNotExist) || err == nil && unknown == nil && !os.SameFile(held, now) {
			return false
		}
	}
	return true
}

// abandon ends every run, since no command can reach one any more. It touches
// no path, because a new state directory may already stand at the old one's.
func (s *server) abandon() error {
	s.mu.Lock()
	s.closing = true
	var keepers, servers []proc.ID
	for _, t := range s.current() {
		keepers = append(keepers, t.facts.Keeper)
		if t.facts.Opened != nil && t.recipe.Substrate.Private() {
			servers = append(servers, t.facts.Opened.Server)
		}
	}
	s.mu.Unlock()
	s.exit()
	ctx, cancel := context.WithTimeout(context.Background(), reapTimeout)
	defer cancel()
	for _, keeper := range keepers {
		_ = keeper.Signal(syscall.SIGCONT)
		_ = keeper.Signal(syscall.SIGHUP)
	}
	// A keeper ends its session before it exits.
	for _, keeper := range keepers {
		_ = keeper.Wait(ctx)
	}
	for _, server := range servers {
		_ = server.Signal(syscall.SIGKILL)
	}
	return fmt.Errorf("the state directory %s has gone", s.dir)
}
