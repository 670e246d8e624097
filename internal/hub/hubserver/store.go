package hubserver

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/belay/belay/internal/hub/sqltx"
	"github.com/belay/belay/internal/model/olimpyx"
)

// A store is the database during one transaction. If any statement fails, the whole
// transaction fails with that error, whatever the handler returns.
type store struct {
	*Hub
	tx  *sqltx.Tx
	now time.Time
	// woken are the actors whose held polls must look again after the commit.
	woken []string
}

// transact runs do in a transaction, and commits unless do fails. It ignores the cancellation
// of ctx: a request that has arrived takes effect even if its sender has been killed since.
func (h *Hub) transact(ctx context.Context, readOnly bool, do func(*store) error) error {
	now := time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dbTimeout)
	defer cancel()
	tx, err := h.queries.Begin(ctx, h.db, &sql.TxOptions{ReadOnly: readOnly})
	if err != nil {
		return err
	}
	defer func() { _ = tx.SQL.Rollback() }()
	s := &store{Hub: h, tx: tx, now: now}
	err = do(s)
	err = cmp.Or(s.tx.Err, err)
	if err != nil {
		return err
	}
	if err := tx.SQL.Commit(); err != nil {
		return err
	}
	h.waiters.wake(s.woken)
	return nil
}

// stamp is the transaction's time, in the stored form.
func (s *store) stamp() int64 { return s.now.UnixNano() }

// ago is the time d before the transaction, in the stored form.
func (s *store) ago(d time.Duration) int64 { return s.now.Add(-d).UnixNano() }

func (s *store) exec(statement string, args ...any) { s.tx.Exec(statement, args...) }

func value[T any](v *T) []any { return sqltx.Value(v) }

func all[T any](s *store, into sqltx.Columns[T], query string, args ...any) []T {
	return sqltx.All(s.tx, into, query, args...)
}

func first[T any](s *store, into sqltx.Columns[T], query string, args ...any) (v T, found bool) {
	return sqltx.First(s.tx, into, query, args...)
}

func scalar[T any](s *store, query string, args ...any) T {
	return sqltx.Scalar[T](s.tx, query, args...)
}

type scanner = sqltx.Scanner

var asJSON, toJSON = sqltx.AsJSON, sqltx.ToJSON

func wireTime(stamp int64) string { return olimpyx.Time(time.Unix(0, stamp)) }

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

// asActor reads an id, which also tells the kind of actor.
func asActor(to *olimpyx.Actor) scanner {
	return func(column any) error {
		to.ActorRef = refTo(fmt.Sprint(column))
		return nil
	}
}

// orEmpty keeps a list from being stored or sent as null.
func orEmpty(list []string) []string { return append([]string{}, list...) }

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
