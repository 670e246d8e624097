package herdr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/adapters"
)

// maxText keeps a request under herdr's 1 MiB, however its text is escaped.
const maxText = 128 << 10

// Config says which herdr to use.
type Config struct {
	// Socket is the server's API socket; see [Socket].
	Socket string
}

// Adapter drives one herdr server.
type Adapter struct {
	socket  string
	opening chan struct{} // a lock, so that concurrent Opens share one workspace
	memory  *memory
}

// New returns an adapter. It does not connect.
func New(config Config) *Adapter {
	return &Adapter{socket: config.Socket, opening: make(chan struct{}, 1), memory: new(memory)}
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
		err := a.use(ctx, p, func(at target) error {
			return a.call(ctx, "pane.send_text", textParams{at, string(input[:n])}, nil)
		})
		if err != nil {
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
	err := a.use(ctx, p, func(at target) error { return a.call(ctx, "pane.read", readParams{at, "detection"}, &result) })
	if err != nil {
		return adapters.Screen{}, fmt.Errorf("cannot read herdr pane %s: %w", p.Locator, err)
	}
	return adapters.NewScreen(strings.Map(dropControl, result.Read.Text), nil), nil
}

// dropControl removes the control characters that other terminals ignore, and herdr's keeps as cells.
func dropControl(r rune) rune {
	if r != '\n' && unicode.IsControl(r) {
		return -1
	}
	return r
}

// Close leaves open a pane that came back as a shell, which now belongs to the user. Its tab is marked as ended.
func (a *Adapter) Close(ctx context.Context, p adapters.Pane) (err error) {
	id := p.ID
	defer a.memory.forget(id)
	if p.Locator == "" {
		p, err = a.find(ctx, id)
	}
	if err == nil {
		err = a.use(ctx, p, func(at target) error { return a.call(ctx, "pane.close", at, nil) })
	}
	if errors.Is(err, adapters.ErrGone) {
		a.markEnded(ctx, func(pane listedPane) bool { return pane.Label == paneLabel(id) })
	} else if err != nil {
		return fmt.Errorf("cannot close herdr pane %s: %w", id, err)
	}
	return nil
}

// Shutdown does nothing, because the server belongs to the user.
func (*Adapter) Shutdown(context.Context) error { return nil }
