package remote

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/daemon/local"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/testing/testenv"
)

// TestMain lets the test binary stand in for a host's belay. It serves the state directory in its HOME.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == ServeCommand {
		s := local.New(statedir.Dir(os.Getenv("HOME")+"/state"), "")
		if err := Serve(s, func(rpc.Handlers) func(*rpc.Conn) { return func(*rpc.Conn) {} }); err != nil {
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// shellHost is a Transport that is not ssh: it runs the line in a local shell that has a HOME of its own.
type shellHost struct{ home string }

func (h shellHost) String() string        { return "box" }
func (h shellHost) Interactive() bool     { return true }
func (h shellHost) IsOwnFailure(int) bool { return false }
func (h shellHost) ByHand(bool) string    { return "enter box" }

func (h shellHost) Argv(line string) ([]string, error) {
	tools := h.home + "/tools"
	return []string{"/usr/bin/env", "-i", "HOME=" + h.home, "PATH=" + tools, tools + "/sh", "-c", line}, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newShellHost returns a host whose belay is a shell script, or that has no belay if script is empty.
func newShellHost(t *testing.T, script string) shellHost {
	home := t.TempDir()
	must(t, os.Mkdir(home+"/tools", 0o700))
	for _, name := range []string{"sh", "uname"} {
		must(t, os.Symlink(testenv.Program(t, name), home+"/tools/"+name))
	}
	if script != "" {
		must(t, os.WriteFile(home+"/tools/belay", []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	return shellHost{home}
}

// newService returns the Service for a host whose supervisor is the given handlers.
func newService(t *testing.T, handlers rpc.Handlers) *Service {
	self, err := os.Executable()
	must(t, err)
	host := newShellHost(t, "echo Welcome; exec "+scrub.ShellWord(self)+` "$@"`)
	dir := statedir.Dir(host.home + "/state")
	must(t, dir.Make())
	listener, err := unixsock.Listen(dir.Socket())
	must(t, err)
	api.Hello.Handle(handlers, func(context.Context, api.Greeting) (api.Welcome, error) {
		return api.Welcome{Version: api.Version, Build: control.Build()}, nil
	})
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			rpc.NewConn(socket, handlers)
		}
	}()
	s := New(host)
	t.Cleanup(func() {
		_ = s.Close()
		_ = listener.Close()
	})
	return s
}

// statusCalls both end in the supervisor's status method, by the two ways that a call can take on the host.
var statusCalls = map[string]func(context.Context, *Service) error{
	"relayed to the supervisor": func(ctx context.Context, s *Service) error {
		_, err := s.Status(ctx, api.Target{Name: "dev"})
		return err
	},
	"made by the host's client": func(ctx context.Context, s *Service) error {
		_, err := s.Refusals(ctx, api.Target{Name: "dev"})
		return err
	},
}

func TestAnErrorKeepsItsCodeAcrossHosts(t *testing.T) {
	handlers := rpc.Handlers{}
	api.Status.Handle(handlers, func(context.Context, api.Target) (api.Overview, error) {
		return api.Overview{}, hint.With(api.ErrNotFound.Errorf("no dev"), "spawn it")
	})
	s := newService(t, handlers)
	for name, call := range statusCalls {
		err := call(t.Context(), s)
		if !errors.Is(err, api.ErrNotFound) || err.Error() != "no dev" || hint.Of(err) != "spawn it" {
			t.Errorf("%s: got %v, with the hint %q", name, err, hint.Of(err))
		}
	}
}

func TestACancelledCallIsCancelledInTheHostsSupervisor(t *testing.T) {
	for name, call := range statusCalls {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cause := make(chan error, 1)
			handlers := rpc.Handlers{}
			api.Status.Handle(handlers, func(call context.Context, _ api.Target) (api.Overview, error) {
				cancel()
				<-call.Done()
				cause <- context.Cause(call)
				return api.Overview{}, call.Err()
			})
			if err := call(ctx, newService(t, handlers)); !errors.Is(err, context.Canceled) {
				t.Fatalf("the call gave %v", err)
			}
			testenv.Eventually(t, "the supervisor's call to end", func() bool { return len(cause) > 0 })
			if err := <-cause; !errors.Is(err, rpc.ErrCancelled) {
				t.Errorf("the supervisor's call ended because of %v", err)
			}
		})
	}
}

func TestAMissingMethodIsAVersionMismatch(t *testing.T) {
	_, err := newService(t, rpc.Handlers{}).Explain(t.Context(), api.Target{Name: "dev"})
	if !errors.Is(err, api.ErrVersion) || !strings.HasSuffix(err.Error(), "it lacks method explain") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedLoginSaysWhatToInstall(t *testing.T) {
	for _, c := range []struct {
		script, want string
		mismatch     bool
	}{
		{"", "box has no belay on its PATH", false},
		{"echo belay-protocol 2 v9.0.0", "it speaks protocol 2, and this one 1", true},
		{"echo unknown command >&2; exit 2", "it says: unknown command", true},
	} {
		_, err := Dial(t.Context(), newShellHost(t, c.script), nil)
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(err, api.ErrVersion) != c.mismatch {
			t.Errorf("%q: got %v", c.script, err)
		}
		if !strings.Contains(hint.Of(err), "with: enter box ") {
			t.Errorf("%q: the hint is %q", c.script, hint.Of(err))
		}
	}
}
