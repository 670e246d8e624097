package hubtunnel

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/olimpyx"
)

// maxRedial is short beside a session's 90 s, so that a session outlasts a brief outage.
const maxRedial = 10 * time.Second

// serve keeps the forward up until ctx is done. It calls up once, after its
// first attempt, and if that has failed makes no other.
func (f Forward) serve(ctx context.Context, up func(error)) {
	in, err := f.enrol(ctx)
	var link *remote.Link
	if err == nil {
		link, err = f.open(ctx, in)
	}
	up(err)
	if err != nil {
		return
	}
	backoff := wait.Backoff{First: 100 * time.Millisecond, Max: maxRedial}
	for {
		if link != nil {
			select {
			case <-link.Done():
			case <-ctx.Done():
			}
			link.Close()
			backoff.Reset()
		}
		if !backoff.Sleep(ctx) {
			return
		}
		link, _ = f.open(ctx, in)
	}
}

func (f Forward) enrol(ctx context.Context) (invitation, error) {
	in := invitation{Key: f.Key, Identities: map[string]identity{}}
	h, err := hubserver.Open(f.State.HubStore())
	if err != nil {
		return in, err
	}
	defer h.Close()
	for _, name := range f.Agents {
		home := filepath.Join(f.State.Lent(f.Key), name)
		if err := h.Enrol(ctx, home, name, fromIdentity); err != nil {
			return in, err
		}
		config, noConfig := textfile.ReadSmall(home, olimpyx.ConfigFile)
		credential, noCredential := textfile.ReadSmall(home, olimpyx.CredentialFile)
		if err := errors.Join(noConfig, noCredential); err != nil {
			return in, err
		}
		in.Identities[name] = identity{config, credential}
	}
	return in, nil
}

func (f Forward) open(ctx context.Context, in invitation) (*remote.Link, error) {
	h := rpc.Handlers{}
	exchange.Handle(h, f.exchange)
	link, err := remote.Dial(ctx, remote.For(f.Host, true), h)
	if err != nil {
		return nil, err
	}
	if _, err := invite.Call(ctx, link.Conn, in); err != nil {
		link.Close()
		return nil, link.Explain(err)
	}
	return link, nil
}

func (f Forward) exchange(ctx context.Context, request []byte) ([]byte, error) {
	c, err := unixsock.Dial(ctx, f.State.HubSocket())
	if err != nil {
		return nil, err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	_ = c.SetDeadline(time.Now().Add(exchangeTimeout))
	_, _ = c.Write(request) // the hub may refuse a request before it has read all of it
	response, err := io.ReadAll(io.LimitReader(c, maxMessage))
	if len(response) > 0 {
		err = nil
	}
	return response, err
}
