package check

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/httplimit"
	"github.com/belay/belay/internal/sandbox/egress"
)

// serveNetwork carries the check's connections until ctx ends, and returns the variables that lead to its proxy.
// Its port is only a proxy: it has no model gateway, and takes no calls.
func (r *runner) serveNetwork(ctx context.Context, services *sync.WaitGroup) map[string]string {
	gate := &egress.Gate{
		Agent:       r.Agent.Name,
		Network:     r.Network,
		Closed:      r.Closed,
		Refused:     r.log.refused,
		Resolve:     net.DefaultResolver.LookupNetIP,
		Upstream:    egress.OperatorsProxy,
		Interceptor: r.broker,
	}
	if r.box.Transparent != nil {
		services.Go(func() { gate.ServeTransparent(ctx, ctx, r.box.Transparent) })
	}
	for _, l := range r.box.Forwards {
		services.Go(func() { gate.Forward(ctx, egress.Limit(ctx, l)) })
	}
	for addr, l := range r.box.Diverted {
		services.Go(func() { gate.Forward(ctx, egress.StandIn(egress.Limit(ctx, l), addr)) })
	}
	token := rand.Text() // below level full, every program of the host can reach the port
	server := &http.Server{
		Handler:     egress.WithToken(token, gate.Proxy()),
		BaseContext: func(net.Listener) context.Context { return ctx },
		IdleTimeout: time.Minute,
		ErrorLog:    slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	services.Go(func() { _ = httplimit.Serve(server, egress.Limit(ctx, r.box.Door)) })
	return egress.ProxyVariables(r.box.Door.Addr().String(), token)
}
