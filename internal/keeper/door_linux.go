package keeper

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/belay/belay/internal/base/httplimit"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/policies"
)

const (
	// maxHook leaves room for a prompt of 1 MB, escaped as JSON.
	maxHook = 8 << 20
	// maxRefusedTargets bounds what an agent can make the keeper remember.
	maxRefusedTargets = 1000
)

// door is the one port through which an agent reaches its keeper and the network.
type door struct {
	*keeper
	// token is good for this run alone.
	token    string
	listener *net.TCPListener
	models   *models

	mu       sync.Mutex
	refusals map[string]int
}

func (k *keeper) newDoor() (d *door, err error) {
	d = &door{keeper: k, token: rand.Text(), listener: k.box.Door, refusals: map[string]int{}}
	d.models, err = k.newModels("http://"+d.listener.Addr().String(), d.token)
	return d, err
}

// operatorsProxy follows HTTPS_PROXY and its kin, which the keeper has from the operator. net/http's own
// function reads them only once, which the MCP library has it do before the keeper has set them.
func operatorsProxy(u *url.URL) (*url.URL, error) {
	return httpproxy.FromEnvironment().ProxyFunc()(u)
}

func (d *door) environment() map[string]string {
	address := d.listener.Addr().String()
	env := map[string]string{DoorVariable: "http://" + address, TokenVariable: d.token}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env[name] = "http://belay:" + d.token + "@" + address
	}
	env["NO_PROXY"], env["no_proxy"] = "localhost,127.0.0.1,::1", "localhost,127.0.0.1,::1"
	maps.Copy(env, d.models.gateway.Env())
	return env
}

// serve returns when life is done, with every connection cut. Once the door is
// shut nothing leaves by it, but the keeper still answers, to say why.
func (d *door) serve(life context.Context) {
	ctx := d.stop.door
	gate := &egress.Gate{
		Network: d.rules.network, Closed: d.rules.closedByBudget, Refused: d.refused,
		Resolve: net.DefaultResolver.LookupNetIP, Upstream: operatorsProxy,
	}
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { d.rules.follow(ctx, func(policies.Policy) { gate.Recheck() }) })
	parts.Go(func() { d.models.serve(ctx) })
	for _, l := range d.box.Forwards {
		parts.Go(func() { gate.Forward(ctx, egress.Limit(ctx, l)) })
	}
	calls := http.NewServeMux()
	calls.HandleFunc("POST "+hookPath+"{event}", d.hook)
	calls.HandleFunc("POST "+uptakePath, d.uptake)
	calls.HandleFunc("POST "+hubproxy.Path, func(w http.ResponseWriter, r *http.Request) {
		defer d.observer.called()()
		d.broker.ServeHTTP(w, r)
	})
	server := &http.Server{
		Handler: d.guard(gate.Proxy(), httplimit.Bodies(calls, maxHook)), BaseContext: func(net.Listener) context.Context { return life },
		IdleTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
	}
	defer context.AfterFunc(life, func() { _ = server.Close() })()
	_ = httplimit.Serve(server, egress.Limit(life, d.listener))
}

// whileOpen serves a request that leads outside, and cuts it when the door shuts.
func (d *door) whileOpen(h http.Handler, w http.ResponseWriter, r *http.Request) {
	if d.stop.door.Err() != nil {
		http.Error(w, "belay has cut this agent off the network, because its run is ending", http.StatusForbidden)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(d.stop.door, cancel)()
	h.ServeHTTP(w, r.WithContext(ctx))
}

// guard sorts requests for the proxy from calls to the keeper, and wants the token on both.
// A model call has its placeholder key instead.
func (d *door) guard(proxy, calls http.Handler) http.Handler {
	is := func(got, want string) bool { return subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1 }
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("belay:"+d.token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch outbound := r.Method == http.MethodConnect || r.URL.IsAbs(); {
		case strings.HasPrefix(r.URL.Path, gateway.Prefix) && (!outbound || r.URL.Host == d.listener.Addr().String()):
			d.whileOpen(d.models, w, r)
		case outbound && is(r.Header.Get("Proxy-Authorization"), basic):
			d.whileOpen(proxy, w, r)
		case outbound:
			w.Header().Set("Proxy-Authenticate", `Basic realm="belay"`)
			http.Error(w, "belay's proxy wants the user and password that are in $HTTPS_PROXY", http.StatusProxyAuthRequired)
		case is(r.Header.Get("Authorization"), "Bearer "+d.token):
			calls.ServeHTTP(w, r)
		default:
			http.Error(w, "the door wants $"+TokenVariable+" as a bearer token", http.StatusUnauthorized)
		}
	})
}

func (d *door) hook(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxHook))
	if err != nil {
		http.Error(w, "a hook's payload may have at most 8 MB", http.StatusRequestEntityTooLarge)
		return
	}
	d.observer.hooked(d.harness.Hook(r.PathValue("event"), payload))
	w.WriteHeader(http.StatusNoContent)
}

// refused records the first 16 refusals of a target, and then one at each doubling of their count.
func (d *door) refused(r run.Refusal) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.refusals[r.Target] == 0 && len(d.refusals) >= maxRefusedTargets {
		r = run.Refusal{Target: "(others)", Why: "too many different targets were refused to name each"}
	}
	d.refusals[r.Target]++
	if n := d.refusals[r.Target]; n <= 16 || n&(n-1) == 0 {
		d.journal.Note(run.Refused{Refusal: r, Count: n})
	}
}
