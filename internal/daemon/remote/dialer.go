package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/base/rpc"
)

// A dialer opens the links of one Service.
type dialer struct {
	transport Transport

	mu sync.Mutex
	// link is the result of the last Dial, and nil if that failed.
	link *Link
}

// Dial only logs in. The host's own client starts a supervisor, when a call needs one.
func (d *dialer) Dial(ctx context.Context, _ bool) (*rpc.Conn, error) {
	link, err := Dial(ctx, d.transport, nil)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.link = link
	if err != nil {
		return nil, err
	}
	return link.Conn, nil
}

func (d *dialer) lastLink() *Link {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.link
}

// Describe names the host in an error that concerns the link.
func (d *dialer) Describe(err error) error {
	if errors.Is(err, rpc.ErrLost) {
		return fmt.Errorf("%s: %w", d.transport, err)
	}
	if link := d.lastLink(); link != nil {
		return link.Explain(err)
	}
	return err
}

// InDoubt is true for every error, since an earlier attempt may have arrived over a link that was then lost.
func (d *dialer) InDoubt(error) bool { return true }
