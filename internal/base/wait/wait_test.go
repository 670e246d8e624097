package wait

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Backoff{First: time.Second, Max: 5 * time.Second}
		for _, seconds := range []time.Duration{1, 2, 4, 5, 5} {
			start := time.Now()
			if !b.Sleep(t.Context()) || time.Since(start) != seconds*time.Second {
				t.Fatalf("slept for %v, want %v", time.Since(start), seconds*time.Second)
			}
		}
		for _, n := range []int{40, 63, 64, 1000} {
			if got := b.Pause(n); got != b.Max {
				t.Errorf("pause %d is %v, want the limit", n, got)
			}
		}
		gentle := Backoff{First: 4, Max: 10, Factor: 1.5}
		if got := gentle.Pause(2); got != 9 {
			t.Errorf("the third pause at a factor of 1.5 is %v", got)
		}
		b.Reset()
		if got := b.Next(); got != b.First {
			t.Errorf("the pause after Reset is %v", got)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if b.Sleep(ctx) {
			t.Error("a pause outlasted its context")
		}
	})
}

func TestValueWakesEveryWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var v Value[int]
		seen := make(chan int, 3)
		for range cap(seen) {
			go func() {
				n, _ := v.Until(t.Context(), func(n int) bool { return n >= 2 })
				seen <- n
			}()
		}
		for n, want := range []int{0, 0, cap(seen)} {
			v.Set(n)
			synctest.Wait()
			if len(seen) != want {
				t.Fatalf("%d waiters returned at %d, want %d", len(seen), n, want)
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		n, err := v.Until(ctx, func(n int) bool { return n == 3 })
		if n != 2 || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("a wait that timed out returned %d, %v", n, err)
		}
	})
}

func TestSignalReportsOnlyLaterChanges(t *testing.T) {
	var s Signal
	s.Broadcast()
	changed := s.Changed()
	select {
	case <-changed:
		t.Fatal("an earlier broadcast closed the channel")
	default:
	}
	s.Broadcast()
	select {
	case <-changed:
	default:
		t.Fatal("a broadcast left the channel open")
	}
}
