package wait

import (
	"context"
	"sync"
)

// Signal tells any number of goroutines that something has changed. It is for state that has a lock of its own: take
// the channel from Changed before reading the state, or under the same lock, and no change is missed.
// The zero Signal is ready for use, and its methods may be called with any lock held.
type Signal struct {
	mu   sync.Mutex
	next chan struct{} // nil while nobody waits
}

// Changed returns a channel that the next Broadcast closes.
func (s *Signal) Changed() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Broadcast closes the channels that Changed has returned so far.
func (s *Signal) Broadcast() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Value is a value whose changes goroutines can wait for. The zero Value holds the zero T.
// A waiter sees the latest value, and may miss those between.
type Value[T any] struct {
	mu     sync.Mutex
	value  T
	signal Signal
}

// Get returns the value.
func (v *Value[T]) Get() T {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value
}

// Watch returns the value, and a channel that the next Set closes.
func (v *Value[T]) Watch() (T, <-chan struct{}) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.value, v.signal.Changed()
}

// Set replaces the value and wakes all waiters, even if the value is the same.
func (v *Value[T]) Set(value T) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.value = value
	v.signal.Broadcast()
}

// Until returns the value once ok accepts it. If ctx ends first, it returns the last value seen and ctx's error.
func (v *Value[T]) Until(ctx context.Context, ok func(T) bool) (T, error) {
	for {
		value, changed := v.Watch()
		if ok(value) {
			return value, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return value, ctx.Err()
		}
	}
}
