package keeper

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
)

func TestTheFirstReasonHoldsUnlessTheHubSaysStop(t *testing.T) {
	s := newStopper()
	if _, ordered := s.current(); ordered || s.ordered.Err() != nil {
		t.Fatal("a new stopper has an order")
	}
	for _, c := range []struct{ given, want lifecycle.Reason }{
		{lifecycle.Timeout, lifecycle.Timeout},
		{lifecycle.Stopped, lifecycle.Timeout},
		{lifecycle.StopRequested, lifecycle.StopRequested},
		{lifecycle.AgentRevoked, lifecycle.StopRequested},
	} {
		s.order(stopOrder{reason: c.given})
		if got, _ := s.current(); got.reason != c.want {
			t.Errorf("after %s the reason is %s, want %s", c.given, got.reason, c.want)
		}
	}
}

func TestTheEarliestDeadlineHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStopper()
		start := time.Now()
		s.order(stopOrder{reason: lifecycle.Stopped, grace: time.Minute})
		s.atLimit(lifecycle.Timeout, "")
		s.order(stopOrder{reason: lifecycle.Stopped, grace: time.Hour})
		<-s.expired.Done()
		if took := time.Since(start); took != limitGrace {
			t.Errorf("the grace period lasted %s", took)
		}
		if s.door.Err() != nil {
			t.Error("the door was shut with no order to shut it")
		}
		s.order(stopOrder{reason: lifecycle.Stopped, grace: time.Hour, closeDoor: true})
		if s.door.Err() == nil {
			t.Error("the door stayed open")
		}
	})
}
