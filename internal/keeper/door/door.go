// Package door serves the port through which an agent reaches its keeper and the network, and its connections that
// use no proxy.
//
// The port is an HTTP proxy that obeys the policy, a gateway to model APIs that counts tokens, and an endpoint for
// hooks and hub calls. Each needs the run's token. The keeper supplies the handlers for the endpoint.
package door

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/httplimit"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/keeper/rules"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/policies"
)

// The variables that tell an agent where its door is, and the token for it.
const (
	AddressVariable = "BELAY_DOOR"
	TokenVariable   = "BELAY_TOKEN"
)

// The paths to which a harness posts its events, and an agent the nonce of its boot prompt.
const (
	HookPath   = "/v1/hooks/"
	UptakePath = "/v1/uptake"
)

// WhyPath is where an agent asks what its sandbox refused or left out.
const WhyPath = "/v1/why"

// maxHook leaves room for a prompt of 1 MB, escaped as JSON.
const maxHook = 8 << 20

// Rules say what the agent may reach. See package rules.
type Rules interface {
	Current() (policies.Policy, <-chan struct{})
	Network() policies.Network
	ClosedByBudget(host string, port uint16) string
	CheckCountable() error
}

// Config is what a Door works with.
type Config struct {
	Listener *net.TCPListener
	// Forwards each stand for a loopback port of the host.
	Forwards []*net.TCPListener
	// Transparent is nil if the sandbox has no way out but the proxy and Forwards.
	Transparent egress.Transparent
	// Operator is asked about a refused connection, if the policy says so.
	Operator Operator
	// Diverted do too, but listen on other ports than the ones that they stand for.
	Diverted map[netip.AddrPort]*net.TCPListener
	// Open ends when the agent may no longer reach the network.
	Open    context.Context
	Rules   Rules
	Journal *runlog.Journal
	// ModelEnv has the keys and base URLs of model APIs. It comes from the keeper, never from the agent.
	ModelEnv map[string]string
	// Interceptor sees the allowed traffic that it claims. It may be nil.
	Interceptor egress.Interceptor
	Money       Money
	// BudgetSpent is called when a budget for models has run out, and Uncountable when it cannot be enforced.
	BudgetSpent, Uncountable func(error)
}

// Handlers answer the agent's calls to its keeper.
type Handlers struct {
	// Hook takes an event that the harness reports. It returns what the hook is to print, if anything.
	Hook func(event string, payload []byte) string
	// Uptake reports whether the nonce is that of the boot prompt.
	Uptake func(nonce []byte) bool
	// Why explains the sandbox to the agent.
	Why func(http.ResponseWriter, *http.Request)
	// Hub serves the agent's calls to its hub.
	Hub http.Handler
}

// A Door belongs to one run.
type Door struct {
	listener    *net.TCPListener
	forwards    []*net.TCPListener
	diverted    map[netip.AddrPort]*net.TCPListener
	transparent egress.Transparent
	open        context.Context
	rules       Rules
	// token is good for this run alone.
	token     string
	models    *models
	refusals  refusals
	reached   reached
	questions questions
	gate      *egress.Gate
}

// New returns a Door, which answers once Serve is called.
func New(c Config) (*Door, error) {
	token := rand.Text()
	models, err := newModels(c, token)
	if err != nil {
		return nil, err
	}
	d := &Door{
		listener:    c.Listener,
		forwards:    c.Forwards,
		diverted:    c.Diverted,
		transparent: c.Transparent,
		open:        c.Open,
		rules:       c.Rules,
		token:       token,
		models:      models,
		refusals:    refusals{record: c.Journal.RecordOrLog, counts: map[string]int{}},
		reached:     reached{record: c.Journal.RecordOrLog, seen: map[string]bool{}},
		questions: questions{
			open: c.Open, operator: c.Operator, network: c.Rules.Network, record: c.Journal.RecordOrLog,
			pending: map[string]*question{}, declined: map[string]bool{},
		},
	}
	d.gate = &egress.Gate{
		Agent:       c.Journal.Facts().Name,
		Ask:         d.questions.ask,
		Network:     d.rules.Network,
		Closed:      d.rules.ClosedByBudget,
		Refused:     d.refusals.add,
		Reached:     d.reached.add,
		Resolve:     net.DefaultResolver.LookupNetIP,
		Upstream:    egress.OperatorsProxy,
		Interceptor: c.Interceptor,
	}
	return d, nil
}

// Environment returns the variables that lead an agent to the door.
func (d *Door) Environment() map[string]string {
	address := d.listener.Addr().String()
	env := egress.ProxyVariables(address, d.token)
	env[AddressVariable] = "http://" + address
	env[TokenVariable] = d.token
	maps.Copy(env, d.models.gateway.Env())
	return env
}

// Serve returns when both life and Open are done, with every connection cut and every token counted.
// Once Open is done nothing leaves by the door, but it still answers, to say why.
func (d *Door) Serve(life context.Context, h Handlers) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() {
		defer d.questions.close()
		rules.Source(d.rules.Current).Follow(d.open, func(policies.Policy) {
			d.gate.Recheck()
			d.questions.releaseAllowed()
		})
	})
	if d.transparent != nil {
		parts.Go(func() { d.gate.ServeTransparent(life, d.open, d.transparent) })
	}
	parts.Go(func() { d.models.enforceBudget(d.open) })
	for _, l := range d.forwards {
		parts.Go(func() { d.gate.Forward(d.open, egress.Limit(d.open, l)) })
	}
	for addr, l := range d.diverted {
		parts.Go(func() { d.gate.Forward(d.open, egress.StandIn(egress.Limit(d.open, l), addr)) })
	}
	calls := http.NewServeMux()
	calls.HandleFunc("POST "+HookPath+"{event}", h.serveHook)
	calls.HandleFunc("POST "+UptakePath, h.serveUptake)
	calls.HandleFunc("POST "+WhyPath, func(w http.ResponseWriter, r *http.Request) { h.Why(w, r) })
	calls.Handle("POST "+hubproxy.Path, h.Hub)
	server := &http.Server{
		Handler:     d.route(d.gate.Proxy(), httplimit.Bodies(calls, maxHook)),
		BaseContext: func(net.Listener) context.Context { return life },
		IdleTimeout: time.Minute,
		ErrorLog:    slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	defer context.AfterFunc(life, func() { _ = server.Close() })()
	_ = httplimit.Serve(server, egress.Limit(life, d.listener))
}

// route sorts requests for the proxy from calls to the keeper, and wants the token on both.
// A model call has its placeholder key instead.
func (d *Door) route(proxy, calls http.Handler) http.Handler {
	is := func(got, want string) bool { return subtle.ConstantTimeCompare([]byte(got), []byte(want)) == 1 }
	guarded := egress.WithToken(d.token, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.whileOpen(proxy, w, r)
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch outbound := r.Method == http.MethodConnect || r.URL.IsAbs(); {
		case strings.HasPrefix(r.URL.Path, gateway.Prefix) && (!outbound || r.URL.Host == d.listener.Addr().String()):
			d.whileOpen(d.models, w, r)
		case outbound:
			guarded.ServeHTTP(w, r)
		case is(r.Header.Get("Authorization"), "Bearer "+d.token):
			calls.ServeHTTP(w, r)
		default:
			http.Error(w, "the door wants $"+TokenVariable+" as a bearer token", http.StatusUnauthorized)
		}
	})
}

// whileOpen serves a request that leads outside, and cuts it when the door shuts.
func (d *Door) whileOpen(h http.Handler, w http.ResponseWriter, r *http.Request) {
	if d.open.Err() != nil {
		http.Error(w, "belay has cut this agent off the network, because its run is ending", http.StatusForbidden)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(d.open, cancel)()
	h.ServeHTTP(w, r.WithContext(ctx))
}

func (h Handlers) serveHook(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxHook))
	if err != nil {
		http.Error(w, "a hook's payload may have at most 8 MB", http.StatusRequestEntityTooLarge)
		return
	}
	if notice := h.Hook(r.PathValue("event"), payload); notice != "" {
		_ = json.NewEncoder(w).Encode(notice) // the hook has gone
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func (h Handlers) serveUptake(w http.ResponseWriter, r *http.Request) {
	nonce, _ := io.ReadAll(io.LimitReader(r.Body, 100))
	if !h.Uptake(nonce) {
		http.Error(w, "that is not the nonce of this run's boot prompt", http.StatusForbidden)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
