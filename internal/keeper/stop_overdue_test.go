package keeper

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
)

func TestTheWorkOfARunThatEndsItselfIsNotCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStopper()
		s.order(stopOrder{reason: lifecycle.Stopped, unhurried: true})
		s.overdueIn(time.Second)
		time.Sleep(time.Hour)
		if s.overdue.Err() != nil {
			t.Error("it is overdue, though nobody waits for it")
		}
		s.order(stopOrder{reason: lifecycle.Stopped})
		time.Sleep(2 * time.Second)
		if s.overdue.Err() == nil {
			t.Error("an operator's stop must not wait long")
		}
	})
}
