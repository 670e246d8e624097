package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/unixsock"
)

// This file is the keeper's side of a guest: a command that runs in a live sandbox, beside the agent.

// Guest describes a command to run beside the agent, in its directory and with its environment.
type Guest struct {
	// Args are bytes, because JSON would alter text that is not UTF-8. The first is looked up on the agent's PATH.
	Args [][]byte
	// Env has entries that replace those of the agent, or add to them.
	Env []string
	// Terminal is the size of a new PTY. With none, the command gets pipes.
	Terminal *Size
}

// A Process is a running Guest. It leads a session, and the whole session is killed when it ends.
type Process struct {
	// Streams are the other ends of its standard streams: a PTY's master, or three pipes. The caller closes them,
	// and may read them with proc.CopyOutput.
	Streams []*os.File

	channel *unixsock.Channel
	ended   chan struct{}
	// exit stays nil if init dies first.
	exit *Exit
}

// IsGuest reports whether a process belongs to a Guest, and not to the agent.
func (b *Sandbox) IsGuest(pid int) bool {
	session, err := unix.Getsid(pid)
	_, found := b.guestSessions.Load(session)
	return found && err == nil
}

// Exec starts a guest. Call it only after Start. A program that cannot be run exits with 126 or 127, as in a shell.
func (b *Sandbox) Exec(ctx context.Context, g Guest) (*Process, error) {
	g.Env = withEntries(b.env, g.Env)
	channel, files, err := b.askAside(ctx, initRequest{Guest: &g})
	if err != nil {
		return nil, fmt.Errorf("cannot run a command in the sandbox: %w", err)
	}
	session := pidOf(files[0])
	_ = files[0].Close()
	b.guestSessions.Store(session, true)
	p := &Process{Streams: files[1:], channel: channel, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		defer channel.Close()
		defer b.guestSessions.Delete(session)
		var reply initReply
		_, _ = channel.Receive(&reply)
		p.exit = reply.Exit
	}()
	return p, nil
}

// withEntries returns env with the entries of more in place of those that have the same names.
func withEntries(env, more []string) []string {
	env = slices.Clone(env)
	for _, entry := range more {
		name, _, _ := strings.Cut(entry, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") })
	}
	return append(env, more...)
}

// Signal signals the guest's process group.
func (p *Process) Signal(sig syscall.Signal) { _ = p.channel.Send(initRequest{Signal: sig}) }

// Kill kills the guest's session.
func (p *Process) Kill() { _ = p.channel.CloseWrite() }

// Ended is closed when the guest and its session have ended, or init has.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Exit returns how the guest ended. It is valid once Ended is closed. If init ended first, seen is false.
func (p *Process) Exit() (exit Exit, seen bool) {
	if p.exit == nil {
		return Killed, false
	}
	return *p.exit, true
}

// askAside sends init a request together with a new channel, and waits there for the first reply.
// So any number of requests can be under way, apart from the messages about the agent.
func (b *Sandbox) askAside(ctx context.Context, request initRequest) (*unixsock.Channel, []*os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	_ = b.link.Send(request, fds[1]) // if init is gone, the channel ends
	_ = unix.Close(fds[1])
	channel, err := unixsock.FileChannel(os.NewFile(uintptr(fds[0]), "init connection"))
	if err != nil {
		return nil, nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = channel.Close() })()
	var reply initReply
	files, err := channel.Receive(&reply)
	switch {
	case err != nil:
		err = errors.New("the run is ending")
	case reply.Error != "":
		err = errors.New(reply.Error)
	case len(files) == 0:
		err = errors.New("the keeper has too many open files")
	default:
		return channel, files, nil
	}
	_ = channel.Close()
	return nil, nil, err
}
