package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/fspath"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/wait"
)

// directoryCheck is how often the supervisor makes sure of its state directory.
const directoryCheck = 2 * time.Second

// keepsDirectory returns true when the server exits, and false if its state directory is deleted or moved before that.
// It makes up for what is deleted from the directory.
func (s *server) keepsDirectory(lock *os.File) bool {
	dir, err := os.Open(string(s.dir))
	if err != nil {
		return false
	}
	defer dir.Close()
	for damagedBefore := false; wait.Sleep(s.ctx, directoryCheck); {
		if replaced(dir) || replaced(lock) && !fspath.MayExist(s.dir.AllAgents()) {
			return false
		}
		current, _ := s.dir.Current()
		cutOff := replaced(lock) || !fspath.MayExist(s.dir.Socket()) || s.hubErr == nil && !fspath.MayExist(s.dir.HubSocket())
		uninstalled := s.dir.Installed(s.executable) && (!fspath.MayExist(s.executable) || current != s.executable)
		// Twice in a row, so that nothing is put back while the whole directory is being deleted.
		if damagedBefore && uninstalled {
			s.reinstall()
		}
		if damagedBefore && cutOff {
			log.Print("its lock or a socket has been deleted, so this supervisor makes way for another")
			s.exit()
		}
		damagedBefore = cutOff || uninstalled
	}
	return true
}

// replaced reports whether an open file is no longer the one at its path.
func replaced(f *os.File) bool {
	held, unknown := f.Stat()
	now, err := os.Stat(f.Name())
	return errors.Is(err, fs.ErrNotExist) || err == nil && unknown == nil && !os.SameFile(held, now)
}

// reinstall puts back the executable that panes and new supervisors are started from.
func (s *server) reinstall() {
	s.mu.Lock()
	var inUse []string
	for _, t := range s.current() {
		inUse = append(inUse, t.facts.Created.Executable)
	}
	s.mu.Unlock()
	_, err := s.dir.Install("/proc/self/exe")
	if err == nil {
		err = s.dir.SetCurrent(s.executable, inUse)
	}
	if err != nil {
		log.Print(err)
	}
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
