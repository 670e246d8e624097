package hubserver

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/belay/belay/internal/base/httplimit"
)

// maxConnections is how many connections are served at once; others wait.
// An agent uses one for its long poll and one for its calls.
const maxConnections = 2048

// Serve serves the API on l until ctx is done. Then it answers the polls that it
// holds, and gives other requests a few seconds.
func (h *Hub) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler:           httplimit.Bodies(h, maxBody),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
	}
	failed := make(chan error, 1)
	go func() { failed <- httplimit.Serve(server, netutil.LimitListener(l, maxConnections)) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_ = server.Shutdown(grace) // Close cuts off whoever is left
	<-failed
	return server.Close()
}
