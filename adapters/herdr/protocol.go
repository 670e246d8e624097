package herdr

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
)

const (
	// minProtocol is the first that can launch an argv and tell its pid.
	minProtocol = 14
	// eventsProtocol is the first whose events this package is checked against.
	eventsProtocol = 20
	// maxProtocol is the last that is known to have kept the methods that this package calls.
	maxProtocol = 22
)

var errProtocol = errors.New("belay does not know its protocol")

type pong struct {
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
}

// Probe asks the server. It is tier 2 from protocol 14, and tier 3 from 20 to 22. Any other protocol is an error.
func (a *Adapter) Probe(ctx context.Context) (adapters.Info, error) {
	var server pong
	if err := a.call(ctx, "ping", noParams{}, &server); errors.Is(err, errProtocol) {
		return adapters.Info{}, err
	} else if err != nil {
		return adapters.Info{}, hint.With(fmt.Errorf("cannot reach herdr: %w", err),
			"start herdr, or set HERDR_SOCKET_PATH to its socket")
	}
	if server.Protocol < minProtocol || server.Protocol > maxProtocol {
		return adapters.Info{}, server.unknown(fmt.Errorf("it knows %d to %d", minProtocol, maxProtocol))
	}
	can := adapters.Capabilities{
		Send: adapters.Yes, EnterProof: adapters.Yes, ReadScreen: adapters.Yes,
		WaitIdle: adapters.Yes, Events: adapters.Yes, Persistence: adapters.Yes,
	}
	if server.Protocol < eventsProtocol {
		can.Events = adapters.Polled
	}
	return adapters.Info{Substrate: "herdr", Version: server.Version, Capabilities: can}, nil
}

// misunderstood explains a request that herdr could not parse, or an answer of the wrong form.
// A live handoff can put a newer herdr under agents that are running, long after Probe.
func (a *Adapter) misunderstood(ctx context.Context, method string, cause error) error {
	var server pong
	_, _ = a.exchange(ctx, "ping", noParams{}, &server) // only for the message
	return server.unknown(fmt.Errorf("%s failed: %.200s", method, cause.Error()))
}

func (p pong) unknown(detail error) error {
	name := "this herdr"
	if p.Version != "" {
		name = fmt.Sprintf("herdr %s (protocol %d)", p.Version, p.Protocol)
	}
	older := "belay"
	if p.Protocol != 0 && p.Protocol < eventsProtocol {
		older = "herdr"
	}
	return hint.With(fmt.Errorf("cannot use %s: %w; %w", name, errProtocol, detail),
		"upgrade %s, or use --substrate tmux or builtin", older)
}
