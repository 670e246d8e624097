package lifetime

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestItLingersAfterTheLastKeepAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(t.Context(), false)
		first, second := l.KeepAlive(), l.KeepAlive()
		first()
		first() // which must not release the second
		time.Sleep(time.Hour)
		if l.Exiting() {
			t.Fatal("it exited while it was kept alive")
		}
		second()
		time.Sleep(Linger - time.Second)
		l.KeepAlive()() // a client that comes and goes starts the wait again
		idleSince := time.Now()
		<-l.Context().Done()
		if waited := time.Since(idleSince); waited != Linger {
			t.Errorf("it exited after %s, want %s", waited, Linger)
		}
	})
}

func TestExitWhenIdleLastsUntilItIsUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, undone := range []bool{false, true} {
			l := New(t.Context(), true)
			release := l.KeepAlive()
			if undone {
				l.LingerWhenIdle()
			}
			release()
			if l.Exiting() == undone {
				t.Errorf("with LingerWhenIdle %t, Exiting is %t", undone, l.Exiting())
			}
		}
	})
}

func TestAnIdleExitRefusesNewWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(t.Context(), true)
		l.KeepAlive()()
		_, client := l.TryKeepAlive()
		_, _, work := l.TryBegin()
		task := l.TryGo(func() { t.Error("a refused task ran") })
		if client || work || task {
			t.Errorf("it admitted a client: %t, work: %t, a task: %t", client, work, task)
		}
	})
}

func TestWaitCoversWorkThatHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := New(t.Context(), false)
		release, done, _ := l.TryBegin()
		release()
		time.AfterFunc(time.Minute, done)
		start := time.Now()
		l.Close()
		l.Wait()
		if waited := time.Since(start); waited != time.Minute {
			t.Errorf("Wait returned after %s", waited)
		}
	})
}
