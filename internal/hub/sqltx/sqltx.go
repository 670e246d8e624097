// Package sqltx runs the statements of one transaction without an error check after each.
package sqltx

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
)

// A Tx keeps its first failure, as a bufio.Writer does: later statements do
// nothing and find nothing. Whoever began it must not commit if Err is set.
type Tx struct {
	SQL *sql.Tx
	Err error

	cache *Cache
}

// Exec runs a statement.
func (t *Tx) Exec(statement string, args ...any) {
	if t.Err != nil {
		return
	}
	if s := t.cache.find(statement); s != nil {
		_, t.Err = t.SQL.Stmt(s).Exec(args...)
	} else {
		_, t.Err = t.SQL.Exec(statement, args...)
	}
}

// Columns says where in a T each column of a row goes.
type Columns[T any] = func(*T) []any

// Value is the Columns of a row that has only one column.
func Value[T any](v *T) []any { return []any{v} }

// All returns a query's rows, and never nil.
func All[T any](t *Tx, into Columns[T], query string, args ...any) []T {
	list := []T{}
	if t.Err != nil {
		return list
	}
	var rows *sql.Rows
	rows, t.Err = t.query(query, args)
	if t.Err != nil {
		return list
	}
	for t.Err == nil && rows.Next() {
		var v T
		t.Err = rows.Scan(into(&v)...)
		list = append(list, v)
	}
	t.Err = errors.Join(t.Err, rows.Err(), rows.Close())
	return list
}

// First returns the row of a query that has at most one.
func First[T any](t *Tx, into Columns[T], query string, args ...any) (v T, found bool) {
	if list := All(t, into, query, args...); len(list) > 0 {
		return list[0], true
	}
	return v, false
}

// Scalar returns a query's one value, or else zero.
func Scalar[T any](t *Tx, query string, args ...any) T {
	v, _ := First(t, Value[T], query, args...)
	return v
}

// A Scanner reads a column in its own way.
type Scanner func(column any) error

// Scan implements sql.Scanner.
func (f Scanner) Scan(column any) error { return f(column) }

// AsJSON reads what ToJSON stored.
func AsJSON(to any) Scanner {
	return func(column any) error { return json.Unmarshal([]byte(fmt.Sprint(column)), to) }
}

// ToJSON encodes a value that cannot fail to encode.
func ToJSON(v any) string {
	text, _ := json.Marshal(v)
	return string(text)
}
