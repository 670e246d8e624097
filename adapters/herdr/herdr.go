package herdr

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
)

const (
	// minProtocol is the first that can launch an argv and tell its pid.
	minProtocol = 14
	// eventsProtocol is the first whose events this package is checked against.
	eventsProtocol = 20
	// maxText keeps a request under herdr's 1 MiB, however its text is escaped.
	maxText = 128 << 10
)

// Config says which herdr to use.
type Config struct {
	// Socket is the server's API socket; see [Socket].
	Socket string
}

// Adapter drives one herdr server.
type Adapter struct {
	socket  string
	opening chan struct{} // a lock, so that concurrent Opens share one workspace
}

// New returns an adapter. It does not connect.
func New(config Config) *Adapter {
	return &Adapter{socket: config.Socket, opening: make(chan struct{}, 1)}
}

type pong struct {
	Version  string `json:"version"`
	Protocol int    `json:"protocol"`
}

// Probe asks the server. It is tier 3 from protocol 20, and tier 2 from 14.
func (a *Adapter) Probe(ctx context.Context) (adapters.Info, error) {
	var server pong
	if err := a.call(ctx, "ping", noParams{}, &server); err != nil {
		return adapters.Info{}, hint.With(fmt.Errorf("cannot reach herdr: %w", err),
			"start herdr, or set HERDR_SOCKET_PATH to its socket")
	}
	if server.Protocol < minProtocol {
		return adapters.Info{}, hint.With(fmt.Errorf("cannot use herdr %s: it is older than 0.7.0", server.Version),
			"upgrade herdr, or use --substrate tmux")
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

type textParams struct {
	target
	Text string `json:"text"`
}

// Send takes only UTF-8, as herdr's API has no way to carry other bytes.
func (a *Adapter) Send(ctx context.Context, p adapters.Pane, input []byte) error {
	if !utf8.Valid(input) {
		return fmt.Errorf("cannot send to herdr pane %s: the input is not UTF-8", p.Locator)
	}
	for len(input) > 0 {
		n := min(len(input), maxText)
		for n < len(input) && !utf8.RuneStart(input[n]) {
			n--
		}
		if err := a.use(ctx, p, "pane.send_text", textParams{target{p.Locator}, string(input[:n])}, nil); err != nil {
			return fmt.Errorf("cannot send to herdr pane %s: %w", p.Locator, err)
		}
		input = input[n:]
	}
	return nil
}

type readParams struct {
	target
	Source string `json:"source"`
}

// Read gives no cursor, which herdr does not tell.
func (a *Adapter) Read(ctx context.Context, p adapters.Pane) (adapters.Screen, error) {
	var result struct {
		Read struct{ Text string }
	}
	// "visible" follows a viewer's scrolling, and "recent" may scroll the agent itself.
	if err := a.use(ctx, p, "pane.read", readParams{target{p.Locator}, "detection"}, &result); err != nil {
		return adapters.Screen{}, fmt.Errorf("cannot read herdr pane %s: %w", p.Locator, err)
	}
	return adapters.NewScreen(result.Read.Text, nil), nil
}

// Close leaves alone a pane that came back as a shell: that pane now belongs to the user.
func (a *Adapter) Close(ctx context.Context, p adapters.Pane) (err error) {
	id := p.ID
	if p.Locator == "" {
		p, err = a.find(ctx, id)
	}
	if err == nil {
		err = a.use(ctx, p, "pane.close", target{p.Locator}, nil)
	}
	if err != nil && !errors.Is(err, adapters.ErrGone) {
		return fmt.Errorf("cannot close herdr pane %s: %w", id, err)
	}
	return nil
}

// Shutdown does nothing, because the server belongs to the user.
func (*Adapter) Shutdown(context.Context) error { return nil }
