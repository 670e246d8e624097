package presence

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/hub/hubbudget"
	"github.com/belay/belay/policies"
)

func TestAnOutageCountsFromItsStartAgainstTheCurrentLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(Config{})
		var policy wait.Value[policies.Policy]
		start := time.Now()
		go func() {
			p.outage.polling(time.Now())(errors.New("refused"))
			time.Sleep(time.Hour)
			p.outage.polling(time.Now())(nil)
			p.outage.polling(time.Now().Add(time.Minute)) // this poll is never answered
			var limited policies.Policy
			limited.Limits.HubOutage.Duration = time.Minute
			policy.Set(limited)
		}()
		err := p.AwaitOutage(t.Context(), policy.Watch)
		if took := time.Since(start); !errors.Is(err, errSilent) || took != time.Hour+2*time.Minute {
			t.Errorf("after %s: %v", took, err)
		}
	})
}

func TestATimeBudgetIsSharedByTheRunsOfAnIdentity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var policy wait.Value[policies.Policy]
		policy.Set(policies.Policy{Budget: policies.Budget{SessionMinutes: 1}})
		home := t.TempDir()
		start := time.Now()
		first := NewTimeBudget(home, "first", policy.Watch)
		if err := first.Charge(); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var ranOut []time.Duration
		first.Run(ctx, func(error) {
			ranOut = append(ranOut, time.Since(start).Round(time.Second))
		})
		if !slices.Equal(ranOut, []time.Duration{time.Minute}) {
			t.Errorf("the budget ran out after %v", ranOut)
		}
		if err := NewTimeBudget(home, "second", policy.Watch).Charge(); !errors.As(err, new(hubbudget.Exceeded)) {
			t.Errorf("the next run got %v", err)
		}
	})
}
