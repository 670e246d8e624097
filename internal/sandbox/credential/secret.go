package credential

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
)

const (
	// MaxSize is the longest secret, in bytes. Servers take no longer header.
	MaxSize = 16 << 10
	// A command runs freeRuns times at once if need be, and then once in each runInterval, so that an agent cannot
	// flood the operator's vault.
	freeRuns    = 5
	runInterval = 30 * time.Second
	// maxRemembered bounds the earlier values that are still masked in replies.
	maxRemembered = 32
)

// Clean returns a secret without the white space around it, or a file's byte order mark. Its errors do not quote
// the text.
func Clean(text string) (string, error) {
	value := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case value == "":
		return "", errors.New("it is empty")
	case len(value) > MaxSize:
		return "", fmt.Errorf("it is over %d KiB", MaxSize>>10)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", errors.New("it has more than one line, or a control character")
	}
	return value, nil
}

// A secret is the value of one credential, which a command may renew.
type secret struct {
	// fetch is nil for a value that cannot change.
	fetch func() (string, error)
	// turn is held while the command runs, and guards failure and paidUntil.
	turn    chan struct{}
	failure error
	// paidUntil moves on by runInterval with each run.
	paidUntil time.Time

	mu sync.Mutex
	// values has the current one last, and forms holds all the ways in which a reply could spell each.
	values []string
	forms  [][]string
	// renewals counts the values that were kept.
	renewals atomic.Int64
}

func fromCommand(fetch func() (string, error)) *secret {
	return &secret{fetch: fetch, turn: make(chan struct{}, 1)}
}

// get returns the value. If there is none yet, or it is the one that a server has just refused, the command runs.
// If the command has run too often, get returns what it gave last.
func (s *secret) get(ctx context.Context, refused string) (string, error) {
	if value := s.current(); value != refused || s.fetch == nil {
		return value, nil
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	now := time.Now()
	if value := s.current(); value != refused {
		return value, nil
	} else if s.paidUntil.After(now.Add((freeRuns - 1) * runInterval)) {
		return value, s.failure
	}
	if s.paidUntil.Before(now) {
		s.paidUntil = now
	}
	s.paidUntil = s.paidUntil.Add(runInterval)
	s.failure = s.renew()
	return s.current(), s.failure
}

func (s *secret) renew() error {
	output, err := s.fetch()
	if err != nil {
		return err
	}
	value, err := Clean(output)
	if err != nil {
		return fmt.Errorf("cannot use what its command printed: %w", err)
	}
	s.keep(value)
	return nil
}

func (s *secret) keep(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.values, value); i >= 0 || len(s.values) == maxRemembered {
		i = max(i, 0)
		s.values = slices.Delete(s.values, i, i+1)
		s.forms = slices.Delete(s.forms, i, i+1)
	}
	s.values = append(s.values, value)
	s.forms = append(s.forms, spellings(value))
	s.renewals.Add(1)
}

func (s *secret) current() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.values) == 0 {
		return ""
	}
	return s.values[len(s.values)-1]
}

// spellings returns those of every value that the secret has had.
func (s *secret) spellings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(s.forms...)
}
