package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/scrub"
)

// launch is the one command that a host's login shell sees. It means the same in sh, csh and fish.
const launch = `exec sh -c 'PATH=$HOME/.local/bin:$PATH:$HOME/go/bin; echo; ` +
	`echo ` + systemMark + ` $(uname -sm); exec belay ` + ServeCommand + `'`

const (
	// batchTimeout bounds a login at which nobody types.
	batchTimeout = 20 * time.Second
	// exitNotFound is a shell's exit code for a command that does not exist.
	exitNotFound = 127
)

// A Link is a connection to the belay on another host.
type Link struct {
	*rpc.Conn
	stream *processStream
	peer   installation
}

// Close ends the link, and returns when the transport's process has exited.
func (l *Link) Close() {
	l.Conn.Close()
	_ = l.stream.Close()
}

// Explain turns the refusal of a method that the host's belay lacks into an error that says how to replace it.
func (l *Link) Explain(err error) error {
	if err == nil {
		return nil
	}
	// Released versions mark this refusal only by its text.
	if method, ok := strings.CutPrefix(err.Error(), "this belay has no method "); ok {
		return l.peer.mismatch("it lacks method " + method)
	}
	return err
}

// Dial logs in to a host, and checks that its belay speaks the same protocol. handlers answer the host's calls.
func Dial(ctx context.Context, t Transport, handlers rpc.Handlers) (*Link, error) {
	argv, err := t.Argv(launch)
	if err != nil {
		return nil, err
	}
	if !t.Interactive() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, batchTimeout)
		defer cancel()
	}
	stream, err := startStream(argv)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", t, err)
	}
	disarm := context.AfterFunc(ctx, stream.terminate)
	peer := installation{transport: t}
	greeted := peer.readGreeting(stream.out)
	inTime := disarm()
	if inTime && greeted && peer.protocol == protocol {
		return &Link{Conn: rpc.NewConn(stream, handlers), stream: stream, peer: peer}, nil
	}
	_ = stream.Close()
	err = loginError(ctx, stream, peer, greeted)
	if cluster, ok := clusterOf(t); ok && !errors.Is(err, context.Canceled) {
		err = cluster.advise(err)
	}
	return nil, err
}

// loginError says why a login gave no link. The stream must be closed.
func loginError(ctx context.Context, stream *processStream, peer installation, greeted bool) error {
	t := peer.transport
	said := strings.Join(scrub.LastLines(stream.stderr.String(), 2), " ")
	exitCode := stream.cmd.ProcessState.ExitCode()
	loggedIn := peer.system != ""
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return hint.With(fmt.Errorf("cannot reach %s: it did not answer in time", t), "try %s", t.ByHand(false))
	case ctx.Err() != nil:
		return ctx.Err()
	case greeted:
		return peer.mismatch(fmt.Sprintf("it speaks protocol %d, and this one %d", peer.protocol, protocol))
	case loggedIn && exitCode == exitNotFound:
		err := fmt.Errorf("%s has no belay on its PATH, in ~/.local/bin or in ~/go/bin", t)
		return hint.With(err, "install it with: %s", peer.installCommand())
	case loggedIn && !t.IsOwnFailure(exitCode):
		return peer.mismatch("it says: " + said)
	case said == "":
		program, _, _ := strings.Cut(t.ByHand(false), " ")
		said = program + " ended with " + stream.cmd.ProcessState.String()
	}
	err := fmt.Errorf("cannot reach %s: %s", t, said)
	return hint.With(err, "belay logs in as %s does; make that work first", t.ByHand(false))
}
