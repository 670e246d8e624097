package server

import (
	"context"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/statedir"
)

func TestASupervisorThatStartsSlowlyStillWaitsForItsClient(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := statedir.Dir(t.TempDir() + "/state")
	must(dir.Make())
	// A pipe in the place of a file that it reads holds it up, as long traces on a busy machine do.
	must(syscall.Mkfifo(dir.Settled(), 0o600))
	serving, exited := context.WithCancelCause(t.Context())
	go func() { exited(Serve(t.Context(), string(dir), true)) }()
	pipe, err := os.OpenFile(dir.Settled(), os.O_WRONLY, 0)
	must(err)
	time.Sleep(greetingTime + 100*time.Millisecond)
	must(pipe.Close())

	socket, err := unixsock.Dial(serving, dir.Socket())
	for err != nil && wait.Sleep(serving, time.Millisecond) {
		socket, err = unixsock.Dial(serving, dir.Socket())
	}
	if err != nil {
		t.Fatalf("it exited before its client could connect: %v", context.Cause(serving))
	}
	conn := rpc.NewConn(socket, rpc.Handlers{})
	if _, err := api.Hello.Call(t.Context(), conn, api.Greeting{Version: api.Version}); err != nil {
		t.Errorf("it refused its client: %v", err)
	}
	conn.Close()
	<-serving.Done()
}
