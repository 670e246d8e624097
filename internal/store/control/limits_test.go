package control

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/wait"
)

func TestReachLeavesTheRestOfTheTimeout(t *testing.T) {
	for _, c := range []struct {
		timeout, takes, left time.Duration
		err                  error
	}{
		{time.Minute, 10 * time.Second, 50 * time.Second, nil},
		{2 * time.Second, 2500 * time.Millisecond, time.Second, nil},
		{time.Millisecond, time.Second, time.Millisecond, nil},
		{time.Minute, time.Hour, time.Second, ErrSilent},
	} {
		synctest.Test(t, func(t *testing.T) {
			left, err := Reach(t.Context(), c.timeout, func(ctx context.Context) error {
				wait.Sleep(ctx, c.takes)
				return context.Cause(ctx)
			})
			if left != c.left || !errors.Is(err, c.err) {
				t.Errorf("%+v: got %s, %v", c, left, err)
			}
		})
	}
}
