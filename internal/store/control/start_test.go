package control

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/store/statedir"
)

func newDir(t *testing.T) statedir.Dir {
	dir := statedir.Dir(t.TempDir() + "/state")
	if err := dir.Make(); err != nil {
		t.Fatal(err)
	}
	return dir
}

func listen(t *testing.T, dir statedir.Dir) {
	listener, err := unixsock.Listen(dir.Socket())
	if err != nil {
		t.Error(err)
		return
	}
	t.Cleanup(func() { _ = listener.Close() })
}

func shell(script string) ([]string, error) { return []string{"/bin/sh", "-c", script}, nil }

func TestDialStartsNothingIfASupervisorAnswers(t *testing.T) {
	dir := newDir(t)
	listen(t, dir)
	conn, err := Dial(t.Context(), dir, func() ([]string, error) { return nil, errors.New("it started one") })
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
}

func TestManyClientsStartOneSupervisor(t *testing.T) {
	const clients = 8
	dir := newDir(t)
	var starts atomic.Int32
	var begun, finished sync.WaitGroup
	begun.Add(clients)
	for range clients {
		finished.Go(func() {
			begun.Done()
			conn, err := Dial(t.Context(), dir, func() ([]string, error) {
				starts.Add(1)
				begun.Wait()
				listen(t, dir)
				return shell("exit 0")
			})
			if err != nil {
				t.Error(err)
				return
			}
			_ = conn.Close()
		})
	}
	finished.Wait()
	if starts.Load() != 1 {
		t.Errorf("%d supervisors were started", starts.Load())
	}
}

func TestASupervisorThatDidNotFailIsStartedAgain(t *testing.T) {
	dir := newDir(t)
	scripts := []string{"kill -9 $$", "exit 0", "exit 0"}
	starts := 0
	conn, err := Dial(t.Context(), dir, func() ([]string, error) {
		starts++
		if starts == len(scripts) {
			listen(t, dir)
		}
		return shell(scripts[starts-1])
	})
	if err != nil || starts != len(scripts) {
		t.Fatalf("got %v after %d starts", err, starts)
	}
	_ = conn.Close()
}

func TestAFailedStartGivesTheSupervisorsOwnError(t *testing.T) {
	for script, wantHint := range map[string]string{
		`echo earlier; echo "belay: no room"`:             "see ",
		`echo "belay: no room"; echo "hint: delete some"`: "delete some",
	} {
		_, err := Dial(t.Context(), newDir(t), func() ([]string, error) {
			return shell("exec >&2; " + script + "; exit 1")
		})
		if err == nil || err.Error() != "cannot start a supervisor: no room" || !strings.HasPrefix(hint.Of(err), wantHint) {
			t.Errorf("%s: got %v, with the hint %q", script, err, hint.Of(err))
		}
	}
}

func TestDialWaitsForWhoeverHoldsTheStartLock(t *testing.T) {
	dir := newDir(t)
	lock, err := flock.Try(dir.StartLock())
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := Dial(t.Context(), dir, func() ([]string, error) { return nil, errors.New("it started one") })
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != startTimeout {
			t.Errorf("after %s it gave %v", time.Since(began), err)
		}
	})
}
