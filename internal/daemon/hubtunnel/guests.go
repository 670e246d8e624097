package hubtunnel

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/httplimit"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	invite rpc.Method[invitation, rpc.None] = "hub.invite"
	// exchange carries one HTTP request to the hub, and its response back.
	exchange rpc.Method[[]byte, []byte] = "hub.exchange"

	socketName = "hub.sock"
	// fromIdentity is the hub's URL in a guest's identity.
	fromIdentity = "unix:../" + socketName
	// maxMessage is above the hub's own limits on a request and a reply.
	maxMessage = 8 << 20
	// exchangeTimeout outlasts a held poll.
	exchangeTimeout = time.Minute
)

type invitation struct {
	Key        string              `json:"key"`
	Identities map[string]identity `json:"identities"`
}

type identity struct {
	Config     []byte `json:"config"`
	Credential []byte `json:"credential"`
}

// Guests adds the far end to a link's handlers. Call connected with the link.
func Guests(h rpc.Handlers, dir statedir.Dir) (connected func(*rpc.Conn)) {
	var link *rpc.Conn
	ready := make(chan struct{})
	invite.Handle(h, func(_ context.Context, in invitation) (none rpc.None, err error) {
		if err := errors.Join(spec.CheckName(in.Key), dir.Make()); err != nil {
			return none, err
		}
		for name, id := range in.Identities {
			if err := id.write(dir.Guests(in.Key), name); err != nil {
				return none, err
			}
		}
		// It is never closed, which would remove the socket of a later link.
		l, err := unixsock.Listen(filepath.Join(dir.Guests(in.Key), socketName))
		<-ready
		if err == nil {
			go accept(l, link)
		}
		return none, err
	})
	return func(c *rpc.Conn) {
		link = c
		close(ready)
	}
}

func (id identity) write(dir, name string) error {
	home := filepath.Join(dir, name)
	if err := spec.CheckName(name); err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(home, 0o700),
		atomicfile.Write(filepath.Join(home, olimpyx.CredentialFile), id.Credential),
		atomicfile.Write(filepath.Join(home, olimpyx.ConfigFile), id.Config),
	)
}

func accept(l net.Listener, link *rpc.Conn) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { pass(w, r, link) })
	server := &http.Server{Handler: httplimit.Bodies(handler, maxMessage)}
	_ = httplimit.Serve(server, l)
	link.Close() // the near end then makes another
}

// pass serves one request. Without an answer it hangs up, as a hub that has gone would.
func pass(w http.ResponseWriter, r *http.Request, link *rpc.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
	defer cancel()
	outgoing := r.Clone(ctx)
	outgoing.Close = true
	if r.ContentLength != 0 {
		outgoing.Body = http.MaxBytesReader(w, r.Body, maxMessage)
	}
	var request bytes.Buffer
	if outgoing.Write(&request) != nil {
		panic(http.ErrAbortHandler)
	}
	c, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(exchangeTimeout))
	response, _ := exchange.Call(ctx, link, request.Bytes())
	_, _ = c.Write(response)
}
