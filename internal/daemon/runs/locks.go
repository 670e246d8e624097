package runs

import "sync"

// Locks has one mutex for each key, and keeps nothing for a key that is not locked. The zero value is ready for use.
type Locks[K comparable] struct {
	mu sync.Mutex
	// held has a channel for each locked key, which is closed when the key is unlocked.
	held map[K]chan struct{}
}

// Lock waits until no other caller holds the key.
func (l *Locks[K]) Lock(key K) (unlock func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.held[key] != nil {
		unlocked := l.held[key]
		l.mu.Unlock()
		<-unlocked
		l.mu.Lock()
	}
	if l.held == nil {
		l.held = map[K]chan struct{}{}
	}
	l.held[key] = make(chan struct{})
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		close(l.held[key])
		delete(l.held, key)
	}
}
