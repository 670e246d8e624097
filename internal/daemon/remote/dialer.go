package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
)

// A dialer opens the links of one Service.
type dialer struct {
	transport Transport
	// patience is how long, as a time.Duration, Dial waits for a cluster's controller.
	patience atomic.Int64

	mu sync.Mutex
	// link is the result of the last Dial, and nil if that failed.
	link *Link
}

// Dial only logs in. The host's own client starts a supervisor, when a call needs one.
func (d *dialer) Dial(ctx context.Context, _ bool) (*rpc.Conn, error) {
	link, err := d.dial(ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.link = link
	if err != nil {
		return nil, err
	}
	return link.Conn, nil
}

func (d *dialer) dial(ctx context.Context) (*Link, error) {
	patience := time.Duration(d.patience.Load())
	for began := time.Now(); ; {
		link, err := Dial(ctx, d.transport, nil)
		if err == nil && patience > 0 { // a controller's pod takes logins before the controller takes calls
			if _, err = api.ClusterInfo.Call(ctx, link.Conn, rpc.None{}); err != nil {
				link.Close()
				link = nil
			}
		}
		if err == nil || time.Since(began) >= patience || !wait.Sleep(ctx, time.Second) {
			return link, err
		}
	}
}

// OutlastOutages has later calls wait up to limit for a cluster's controller that cannot be reached.
func (s *Service) OutlastOutages(limit time.Duration) { s.dialer.patience.Store(int64(limit)) }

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
