package memory

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/hub/sqltx"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/policies"
)

var today = time.Date(2026, 3, 15, 12, 0, 0, 0, time.UTC)

// A user is one caller of a store.
type user struct {
	testing.TB
	db  *sql.DB
	who Caller
}

func newOperator(t testing.TB) user {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "db")+"?_pragma=foreign_keys(ON)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
	u := user{t, db, Caller{Name: Operator}}
	u.check(err)
	db.SetMaxOpenConns(1)
	_, err = db.Exec(Schema)
	u.check(err)
	t.Cleanup(func() {
		_, err := db.Exec(`INSERT INTO memory_index (memory_index, rank) VALUES ('integrity-check', 1)`)
		u.check(cmp.Or(err, db.Close()))
	})
	return u
}

func (u user) agent(name string) user {
	u.who = Caller{name, policies.Memory{ReadShared: true, Write: true, Share: true, Delete: true}}
	return u
}

func (u user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) transact(do func(Session) error) error {
	tx, err := u.db.Begin()
	u.check(err)
	defer func() { _ = tx.Rollback() }()
	s := Session{u.who, &sqltx.Tx{SQL: tx}, today}
	err = do(s)
	if u.check(s.Tx.Err); err != nil {
		return err
	}
	return tx.Commit()
}

func (u user) client(_ context.Context, op string, params json.RawMessage) (answer json.RawMessage, err error) {
	err = u.transact(func(s Session) (err error) {
		answer, err = s.Serve(api.MemoryRequest{Op: op, Params: params})
		return err
	})
	return answer, err
}

func do[P, R any](u user, op rpc.Method[P, R], params P) R {
	u.Helper()
	result, err := op.Call(u.Context(), Client(u.client), params)
	u.check(err)
	return result
}

func refused[P, R any](u user, op rpc.Method[P, R], params P, says string) string {
	u.Helper()
	_, err := op.Call(u.Context(), Client(u.client), params)
	if err == nil || !strings.Contains(err.Error(), says) {
		u.Errorf("%s %.200s: got %v, want %q", op, sqltx.ToJSON(params), err, says)
	}
	return fmt.Sprint(err)
}

func note(text, kind, scope string, with ...string) Note {
	return Note{Fields: Fields{Text: text, Kind: kind}, Scope: scope, With: with}
}

func (u user) want(records []Record, texts ...string) {
	u.Helper()
	var got []string
	for _, r := range records {
		got = append(got, r.Text)
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", texts) {
		u.Errorf("got %q, want %q", got, texts)
	}
}

var everything = Filter{Scopes: []string{All}}
