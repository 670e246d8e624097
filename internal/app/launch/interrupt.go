package launch

import (
	"os"
	"os/signal"
	"syscall"
)

// CatchInterrupts calls first at the first SIGINT, SIGTERM or SIGHUP, and again at each later one, until release.
// The first signal asks for an orderly stop, and a later one cuts the grace period short. The calls never overlap.
func CatchInterrupts(first, again func(syscall.Signal)) (release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		handle := first
		for sig := range signals {
			handle(sig.(syscall.Signal))
			handle = again
		}
	}()
	return func() {
		signal.Stop(signals)
		close(signals)
	}
}
