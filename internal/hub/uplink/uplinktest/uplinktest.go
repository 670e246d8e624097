// Package uplinktest gives tests a Conn to a hub, and a gateway that can fail.
package uplinktest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"sync"
	"testing"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
)

// A Fault is what a Gateway does to one request. The zero Fault passes it on.
type Fault struct {
	// Status, if set, replaces the hub's answer.
	Status     int
	RetryAfter string
	// Drop cuts the connection.
	Drop bool
	// Late lets the hub handle the request first.
	Late bool
}

// A Gateway stands between an identity and its hub.
type Gateway struct {
	mu     sync.Mutex
	decide func(*http.Request) Fault
}

// Interpose points the identity in home at a new Gateway, which lasts as long as the test.
func Interpose(t testing.TB, home string) *Gateway {
	t.Helper()
	var config olimpyx.Config
	path := filepath.Join(home, olimpyx.ConfigFile)
	must(t, atomicfile.ReadJSON(path, &config))
	target, err := url.Parse(config.ServerURL)
	must(t, err)
	g := &Gateway{}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{DisableKeepAlives: true}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f := g.faultFor(r)
		if f.Status == 0 && !f.Drop {
			proxy.ServeHTTP(w, r)
			return
		}
		if f.Late {
			proxy.ServeHTTP(httptest.NewRecorder(), r.WithContext(context.WithoutCancel(r.Context())))
		}
		if f.Drop {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Retry-After", f.RetryAfter)
		w.WriteHeader(f.Status)
		problem := olimpyx.Problem{Code: "injected", Message: http.StatusText(f.Status)}
		_ = json.NewEncoder(w).Encode(olimpyx.Failure{Error: problem})
	}))
	t.Cleanup(server.Close)
	config.ServerURL = server.URL
	must(t, atomicfile.WriteJSON(path, config))
	return g
}

func (g *Gateway) faultFor(r *http.Request) Fault {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.decide == nil {
		return Fault{}
	}
	return g.decide(r)
}

// Decide sets the function that picks each request's fault. Its calls never overlap. With nil, all requests pass.
func (g *Gateway) Decide(decide func(*http.Request) Fault) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.decide = decide
}

// Script gives the next requests these faults, in order.
func (g *Gateway) Script(faults ...Fault) {
	g.Decide(func(*http.Request) (f Fault) {
		if len(faults) > 0 {
			f, faults = faults[0], faults[1:]
		}
		return f
	})
}

// Connect begins a session for the identity in home, and another whenever that expires.
func Connect(t testing.TB, home string) (conn *uplink.Conn, id participant.Identity) {
	t.Helper()
	id, err := participant.LoadIdentity(home)
	must(t, err)
	var mu sync.Mutex
	begin := func(error) {
		mu.Lock()
		defer mu.Unlock()
		s, err := participant.Begin(t.Context(), id, participant.Options{
			Record:   filepath.Join(home, "session"),
			Cursor:   filepath.Join(home, "stops"),
			Operator: true,
		})
		if err != nil {
			t.Error(err)
		}
		conn.Set(s)
	}
	conn = uplink.New(begin)
	begin(nil)
	return conn, id
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
