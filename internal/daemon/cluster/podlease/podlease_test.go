package podlease

import (
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"
)

const minute = Terms(time.Minute)

var epoch = time.Unix(1_000_000, 0)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

// granted returns a Grant that the holder, if there is one, has renewed at the epoch.
func granted(holder string) Grant {
	g := New(minute, "", epoch)
	_ = g.Renew(holder, epoch) // no holder is refused
	return g
}

func TestWhoGetsALease(t *testing.T) {
	for _, c := range []struct {
		name, first string
		revoked     bool
		asks        string
		at          int
		want        error
	}{
		{name: "the first to ask, however late", asks: "a", at: 9999},
		{name: "its holder", first: "a", asks: "a", at: 67},
		{name: "no second process", first: "a", asks: "b", at: 1, want: ErrTaken},
		{name: "no second process after the lease", first: "a", asks: "b", at: 999, want: ErrTaken},
		{name: "no process without a name", asks: "", want: ErrTaken},
		{name: "not once a successor may have started", first: "a", asks: "a", at: 68, want: ErrOver},
		{name: "not after it was withdrawn", first: "a", revoked: true, asks: "a", at: 1, want: ErrRevoked},
		{name: "not a pod that starts after a stop", revoked: true, asks: "a", want: ErrRevoked},
	} {
		g := granted(c.first)
		if c.revoked {
			g.Revoke()
		}
		before := g
		if err := g.Renew(c.asks, at(c.at)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		} else if err != nil && g != before {
			t.Errorf("%s: a refusal changed the grant", c.name)
		}
	}
}

func TestWhenALeaseIsOver(t *testing.T) {
	for _, c := range []struct {
		name, holder string
		revoked      bool
		at           int
		want         bool
	}{
		{name: "a pod that is pending may still start", at: 9999},
		{name: "nothing was promised to a pod that never asked", revoked: true, want: true},
		{name: "the lease alone is not enough", holder: "a", at: 60},
		{name: "withdrawing it does not shorten it", holder: "a", revoked: true, at: 67},
		{name: "after the margin", holder: "a", at: 68, want: true},
	} {
		g := granted(c.holder)
		if c.revoked {
			g.Revoke()
		}
		if got := g.Over(at(c.at)); got != c.want {
			t.Errorf("%s: over is %v", c.name, got)
		}
	}
}

// Requests are delayed, reordered and lost, the controller is replaced while the old one still grants leases, and the
// pod's clock is up to 9% slow.
func TestTheAgentIsDeadBeforeItsLeaseIsOver(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		terms := Terms(time.Duration(rapid.IntRange(5, 600).Draw(t, "lease")) * time.Second)
		rate := rapid.Float64Range(0.91, 1.1).Draw(t, "rate")
		someTime := rapid.Int64Range(0, int64(terms)*3/2)
		g := New(terms, "", epoch)
		var now, deadAt time.Duration
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			now += time.Duration(someTime.Draw(t, "pause"))
			if g.Over(epoch.Add(now)) {
				break
			}
			switch rapid.IntRange(0, 9).Draw(t, "event") {
			case 0:
				old := g
				g = New(terms, g.Holder(), epoch.Add(now))
				if last := now + Handover; old.Holder() != "" && old.Renew("pod", epoch.Add(last)) == nil {
					deadAt = max(deadAt, last+time.Duration(float64(terms)/rate)+killTime)
				}
			case 1:
				g.Revoke()
			default:
				sent := max(0, now-time.Duration(someTime.Draw(t, "delay")))
				if g.Renew("pod", epoch.Add(now)) == nil {
					deadline := terms.Deadline(time.Duration(float64(sent) * rate))
					deadAt = max(deadAt, time.Duration(float64(deadline)/rate)+killTime)
				}
			}
			if deadAt > 0 && g.Over(epoch.Add(deadAt-time.Millisecond)) {
				t.Fatalf("the lease is over at %s, and the agent may run until %s", g.OverAt().Sub(epoch), deadAt)
			}
		}
	})
}
