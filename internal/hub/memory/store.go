package memory

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/rank"
	"github.com/belay/belay/internal/hub/sqltx"
	"github.com/belay/belay/policies"
)

// Schema is one migration of the database that holds the store, so it must not be edited.
// The index has a record's terms, and a facet for each thing that it can be filtered by.
const Schema = `
CREATE TABLE memories (
	seq         INTEGER PRIMARY KEY,
	id          TEXT NOT NULL UNIQUE,
	about       INTEGER NOT NULL, -- in Unix milliseconds
	terms       TEXT NOT NULL,
	facets      TEXT NOT NULL,
	record      TEXT NOT NULL
) STRICT;
CREATE INDEX memories_by_date ON memories (about);

CREATE VIRTUAL TABLE memory_index USING fts5 (terms, facets,
	content = memories, content_rowid = seq, detail = none, columnsize = 0, tokenize = "ascii tokenchars ':'");
CREATE TRIGGER memory_added AFTER INSERT ON memories BEGIN
	INSERT INTO memory_index (rowid, terms, facets) VALUES (new.seq, new.terms, new.facets);
END;
CREATE TRIGGER memory_erased AFTER DELETE ON memories BEGIN
	INSERT INTO memory_index (memory_index, rowid, terms, facets) VALUES ('delete', old.seq, old.terms, old.facets);
END;
CREATE TRIGGER memory_changed AFTER UPDATE ON memories BEGIN
	INSERT INTO memory_index (memory_index, rowid, terms, facets) VALUES ('delete', old.seq, old.terms, old.facets);
	INSERT INTO memory_index (rowid, terms, facets) VALUES (new.seq, new.terms, new.facets);
END;

CREATE TABLE memory_keys (
	author      TEXT NOT NULL,
	key         TEXT NOT NULL,
	fingerprint BLOB NOT NULL,
	memory_id   TEXT NOT NULL UNIQUE REFERENCES memories (id) ON DELETE CASCADE,
	PRIMARY KEY (author, key)
) STRICT, WITHOUT ROWID;

CREATE TABLE memory_corrections (
	seq        INTEGER PRIMARY KEY,
	id         TEXT NOT NULL UNIQUE,
	memory_id  TEXT NOT NULL REFERENCES memories (id) ON DELETE CASCADE,
	author     TEXT NOT NULL,
	state      TEXT NOT NULL,
	correction TEXT NOT NULL
) STRICT;
CREATE INDEX corrections_of_memory ON memory_corrections (memory_id, state);
`

// A Caller is the Operator, or an agent with its policy.
type Caller struct {
	Name string
	May  policies.Memory
}

func (c Caller) operator() bool { return c.Name == Operator }

// A Session is the store as one caller sees it, during one transaction.
type Session struct {
	Caller
	Tx  *sqltx.Tx
	Now time.Time
}

// The refusals that callers tell apart.
var (
	ErrNotFound  = errors.New("there is no such memory")
	ErrForbidden = errors.New("that is not allowed")
	ErrRetired   = errors.New("the memory is retired")
	ErrFull      = errors.New("the agent's memory is full")
)

func forbidden(why, advice string) error {
	return hint.With(fmt.Errorf("%w: %s", ErrForbidden, why), "%s", advice)
}

// require returns an error that names the policy key, unless allowed is set or the caller is the operator.
func (c Caller) require(allowed bool, key string) error {
	if allowed || c.operator() {
		return nil
	}
	return forbidden("the agent's policy has memory."+key+" = false", "only an operator can change that")
}

// MayWrite says why the caller cannot write in a scope, if it cannot.
func (c Caller) MayWrite(scope string) error {
	if err := c.require(c.May.Write, "write"); err != nil || scope == Personal {
		return err
	}
	return c.require(c.May.Share, "share")
}

// mayChange keeps an agent from undoing what the operator or another agent wrote.
func (c Caller) mayChange(r Record) error {
	if !c.operator() && (r.Author != c.Name || r.Owner != c.Name) {
		return forbidden(r.Author+" wrote that memory", "propose a correction with belay memory update")
	}
	return c.MayWrite(r.Scope)
}

func (c Caller) reads(r Record) bool {
	return c.operator() || r.Owner == c.Name || c.May.ReadShared && (r.Scope == Global || slices.Contains(r.With, c.Name))
}

// subject returns the agent that a request is about. Only the operator may name another.
func (c Caller) subject(agent string) (string, error) {
	switch {
	case agent == "" || agent == c.Name:
		return c.Name, nil
	case !c.operator():
		return "", forbidden("only the operator can name an agent's memory", "leave the agent out")
	}
	return agent, nil
}

// NewID returns an id in Olimpyx's form.
func NewID(prefix string) string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // never fails
	return fmt.Sprintf("%s_%x", prefix, random)
}

func asRecord(r *Record) []any { return []any{sqltx.AsJSON(r)} }

// Get returns a record that the caller may read.
func (s Session) Get(id string) (Record, error) {
	r, found := sqltx.First(s.Tx, asRecord, `SELECT record FROM memories WHERE id = ?`, strings.TrimSpace(id))
	if !found || !s.reads(r) {
		return Record{}, fmt.Errorf("%w as %.40q", ErrNotFound, id)
	}
	return r, nil
}

// put stores a record's next version.
func (s Session) put(r *Record) {
	r.Version++
	s.save(*r)
}

// save stores a record without changing its version, so an open correction still applies.
func (s Session) save(r Record) {
	text := r.Text + " " + strings.Join(r.Tags, " ")
	if r.Olimpyx != nil {
		text += " " + r.Olimpyx.Body
	}
	s.Tx.Exec(`INSERT INTO memories (id, about, terms, facets, record) VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (id) DO UPDATE SET about = ?2, terms = ?3, facets = ?4, record = ?5`,
		r.ID, r.About.UnixMilli(), strings.Join(rank.Terms(text), " "), strings.Join(r.facets(), " "), sqltx.ToJSON(r))
}

// matching ends a query for the records that match an index expression.
const matching = ` FROM memory_index CROSS JOIN memories ON seq = memory_index.rowid WHERE memory_index MATCH ?`

func (s Session) records(expression string) []Record {
	return sqltx.All(s.Tx, asRecord, `SELECT record`+matching, expression)
}

// count counts the records that match an index expression, up to limit.
func (s Session) count(expression string, limit int) int {
	query := `SELECT count(*) FROM (SELECT 1 FROM memory_index WHERE memory_index MATCH ?` + limitTo(limit) + `)`
	return sqltx.Scalar[int](s.Tx, query, expression)
}

// limitTo writes a limit into the SQL text. If it were bound, SQLite would compile the statement again each time.
func limitTo(n int) string { return fmt.Sprint(" LIMIT ", n) }
