package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/runner"
)

// directoryCheck is how often the supervisor checks its state directory.
const directoryCheck = 2 * time.Second

// watchStateDir returns true when the supervisor exits, and false if its state directory is deleted or moved first.
// Meanwhile it makes up for what is deleted from the directory.
func (s *server) watchStateDir(lock *os.File) bool {
	dir, err := os.Open(string(s.dir))
	if err != nil {
		return false
	}
	defer dir.Close()
	damagedBefore := false
	for wait.Sleep(s.life.Context(), directoryCheck) {
		if replaced(dir) || replaced(lock) && !fspath.MayExist(s.dir.AllAgents()) {
			return false
		}
		cutOff := replaced(lock) || s.lostSocket()
		uninstalled := s.lostExecutable()
		// Damage counts only twice in a row, so that nothing is put back while the whole directory is being deleted.
		if damagedBefore && uninstalled {
			s.reinstall()
		}
		if damagedBefore && cutOff {
			slog.Warn("its lock or a socket has been deleted, so this supervisor makes way for another")
			s.life.Exit()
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

func (s *server) lostSocket() bool {
	return !fspath.MayExist(s.dir.Socket()) || s.hub.Err() == nil && !fspath.MayExist(s.dir.HubSocket())
}

func (s *server) lostExecutable() bool {
	current, _ := s.dir.Current()
	return s.dir.Installed(s.executable) && (!fspath.MayExist(s.executable) || current != s.executable)
}

// reinstall puts back the executable that panes and new supervisors are started from.
func (s *server) reinstall() {
	var inUse []string
	for _, state := range s.runs.States() {
		inUse = append(inUse, state.Facts.Created.Executable)
	}
	_, err := s.dir.Install("/proc/self/exe")
	if err == nil {
		err = s.dir.SetCurrent(s.executable, inUse)
	}
	if err != nil {
		slog.Error("cannot put the executable back", "err", err)
	}
}

// abandon ends every run, since no command can reach one any more.
// It touches no path, because a new state directory may already have taken the place of the old one.
func (s *server) abandon() error {
	s.life.Close()
	var keepers, paneServers []proc.ID
	for _, state := range s.runs.States() {
		keepers = append(keepers, state.Facts.Keeper)
		if state.Facts.Opened != nil && state.Run.Recipe.Substrate.Private() {
			paneServers = append(paneServers, state.Facts.Opened.Server)
		}
	}
	s.life.Exit()
	ctx, cancel := context.WithTimeout(context.Background(), runner.ReapTimeout)
	defer cancel()
	for _, keeper := range keepers {
		_ = keeper.Signal(syscall.SIGCONT)
		_ = keeper.Signal(syscall.SIGHUP)
	}
	// A keeper ends its session before it exits.
	for _, keeper := range keepers {
		_ = keeper.Wait(ctx)
	}
	for _, paneServer := range paneServers {
		_ = paneServer.Signal(syscall.SIGKILL)
	}
	return fmt.Errorf("the state directory %s has gone", s.dir)
}
