package hub

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/wire"
)

// A store is the database during one transaction. Its first failure sticks, as a
// bufio.Writer's does: later statements do nothing and find nothing, and the
// transaction fails with it, whatever its caller concluded.
type store struct {
	*Hub
	tx  *sql.Tx
	now time.Time
	err error
	// woken are the actors whose held polls must look again after the commit.
	woken []string
}

// transact commits what do did, unless it fails. It goes on if ctx is cancelled:
// a request that has arrived counts, even if its sender has been killed since.
func (h *Hub) transact(ctx context.Context, readOnly bool, do func(*store) error) error {
	s := &store{Hub: h, now: time.Now()}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if s.tx, s.err = h.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: readOnly}); s.err != nil {
		return s.err
	}
	defer func() { _ = s.tx.Rollback() }()
	err := do(s)
	if err = cmp.Or(s.err, err); err != nil {
		return err
	}
	if err := s.tx.Commit(); err != nil {
		return err
	}
	h.bells.ring(s.woken)
	return nil
}

// stamp is the present as it is stored, and ago a time before it.
func (s *store) stamp() int64              { return s.now.UnixNano() }
func (s *store) ago(d time.Duration) int64 { return s.now.Add(-d).UnixNano() }

func (s *store) exec(statement string, args ...any) {
	if s.err == nil {
		_, s.err = s.tx.Exec(statement, args...)
	}
}

// columns says where in a T each column of a row goes.
type columns[T any] func(*T) []any

func value[T any](v *T) []any { return []any{v} }

// all returns a query's rows, and never nil.
func all[T any](s *store, into columns[T], query string, args ...any) []T {
	list := []T{}
	if s.err != nil {
		return list
	}
	var rows *sql.Rows
	if rows, s.err = s.tx.Query(query, args...); s.err != nil {
		return list
	}
	for s.err == nil && rows.Next() {
		var v T
		s.err = rows.Scan(into(&v)...)
		list = append(list, v)
	}
	s.err = errors.Join(s.err, rows.Err(), rows.Close())
	return list
}

// first returns the row of a query that has at most one.
func first[T any](s *store, into columns[T], query string, args ...any) (v T, found bool) {
	if list := all(s, into, query, args...); len(list) > 0 {
		return list[0], true
	}
	return v, false
}

// scalar returns a query's one value, or else zero.
func scalar[T any](s *store, query string, args ...any) T {
	v, _ := first(s, value[T], query, args...)
	return v
}

type scanner func(column any) error

func (f scanner) Scan(column any) error { return f(column) }

func wireTime(stamp int64) string { return wire.Time(time.Unix(0, stamp)) }

// asTime reads a stored time in the protocol's format.
func asTime(to *string) scanner {
	return func(column any) error {
		stamp, _ := column.(int64)
		*to = wireTime(stamp)
		return nil
	}
}

// asTimeOrNull is asTime for a column that may be NULL.
func asTimeOrNull(to **string) scanner {
	return func(column any) error {
		if stamp, ok := column.(int64); ok {
			*to = new(wireTime(stamp))
		}
		return nil
	}
}

// asJSON reads what toJSON stored.
func asJSON(to any) scanner {
	return func(column any) error { return json.Unmarshal([]byte(fmt.Sprint(column)), to) }
}

// asActor reads an id, which also tells the kind of actor.
func asActor(to *wire.Actor) scanner {
	return func(column any) error {
		to.ActorRef = refTo(fmt.Sprint(column))
		return nil
	}
}

func toJSON(v any) string {
	text, _ := json.Marshal(v) // the hub's own types always encode
	return string(text)
}

// orEmpty keeps a list from being stored or sent as null.
func orEmpty(list []string) []string { return append([]string{}, list...) }

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
