package memory

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/sqltx"
	"github.com/belay/belay/internal/model/spec"
)

// maxAuthored stops an agent in a loop from filling the disk.
const maxAuthored = 10_000

// A Note is something to remember: by default personal, semantic, of importance 5 and about now.
type Note struct {
	Fields
	// Scope is shared if With names agents.
	Scope string   `json:"scope,omitempty"`
	With  []string `json:"with,omitempty"`
	// Agent lets the operator write to that agent's memory.
	Agent string `json:"agent,omitempty"`
	// Replaces is the id of a record to retire. Its fields, except the date, become the defaults.
	Replaces string `json:"replaces,omitempty"`
	// Key makes a repeat of this note store nothing.
	Key string `json:"key,omitempty"`

	Olimpyx *Olimpyx `json:"-"`
}

// Remember stores a note.
func (s Session) Remember(n Note) (Record, error) {
	if err := cmp.Or(s.MayWrite(Personal), noSecret(n)); err != nil {
		return Record{}, err
	}
	fingerprint := sha256.Sum256([]byte(sqltx.ToJSON(n)))
	earlier, repeated, err := s.repeat(n.Key, fingerprint[:])
	if repeated || err != nil {
		return earlier, err
	}
	old := Record{Fact: Fact{Kind: "semantic", Importance: 5, Tags: []string{}}, Scope: Personal, Owner: s.Name}
	if n.Replaces != "" {
		old, err = s.active(n.Replaces)
		if err != nil {
			return Record{}, err
		}
	}
	r, err := s.compose(n, old)
	if err != nil {
		return Record{}, err
	}
	if !s.operator() && s.count(has("author", s.Name), maxAuthored) == maxAuthored {
		return Record{}, hint.With(fmt.Errorf("%w: it has written %d", ErrFull, maxAuthored),
			"erase some, retired ones too, with belay memory forget")
	}
	s.put(&r)
	if old.ID != "" {
		s.retire(&old, r.ID)
	}
	if n.Key != "" {
		s.Tx.Exec(`INSERT INTO memory_keys VALUES (?, ?, ?, ?)`, s.Name, n.Key, fingerprint[:], r.ID)
	}
	return r, nil
}

// repeat returns the record that the caller stored earlier with this key, if there is one.
func (s Session) repeat(key string, fingerprint []byte) (r Record, repeated bool, err error) {
	if len(key) > maxKey {
		return r, false, fmt.Errorf("a key may have at most %d bytes", maxKey)
	}
	var earlier []byte
	id, repeated := sqltx.First(s.Tx, func(id *string) []any { return []any{id, &earlier} },
		`SELECT memory_id, fingerprint FROM memory_keys WHERE author = ? AND key = ?`, s.Name, key)
	if !repeated {
		return r, false, nil
	}
	if !bytes.Equal(earlier, fingerprint) {
		return r, true, hint.With(errors.New("that key was used for another memory, "+id), "use a new key")
	}
	r, err = s.Get(id)
	return r, true, err
}

// compose builds a record from a note, and takes its defaults from old.
func (s Session) compose(n Note, old Record) (r Record, err error) {
	now := s.Now.UTC()
	r = Record{
		ID:        NewID("mem"),
		With:      list(n.With, strings.TrimSpace),
		Author:    s.Name,
		CreatedAt: now,
		Replaces:  old.ID,
		Olimpyx:   n.Olimpyx,
	}
	r.Owner, err = s.subject(cmp.Or(n.Agent, old.Owner))
	if err != nil {
		return r, err
	}
	r.Scope = cmp.Or(word(n.Scope), old.Scope)
	if len(r.With) > 0 {
		r.Scope = cmp.Or(word(n.Scope), Shared)
	} else if r.Scope == Shared {
		r.With = old.With
	}
	switch {
	case r.Scope != Personal && r.Scope != Shared && r.Scope != Global:
		return r, hint.With(fmt.Errorf("%.20q is not a scope to write in", r.Scope), "use personal, shared or global")
	case (r.Scope == Shared) != (len(r.With) > 0):
		return r, hint.With(errors.New("a shared memory, and no other, names the agents that may read it"),
			"use --with AGENT,AGENT")
	case len(r.With) > maxReaders:
		return r, hint.With(fmt.Errorf("a memory can be shared with at most %d agents", maxReaders), "make it global")
	}
	names := r.With
	if n.Agent != "" {
		names = append([]string{n.Agent}, names...)
	}
	for _, name := range names {
		if err := spec.CheckName(name); err != nil {
			return r, err
		}
	}
	old.Text, old.About = "", now
	r.Fact, err = n.applyTo(old.Fact, now)
	r.Confirmed = s.operator() || r.Scope == Personal
	return r, cmp.Or(err, s.MayWrite(r.Scope))
}

// active returns a record that is in use, and that the caller may change.
func (s Session) active(id string) (Record, error) {
	r, err := s.Get(id)
	if err == nil {
		err = s.mayChange(r)
	}
	if err == nil && r.Retired != nil {
		err = retiredError(r)
	}
	return r, err
}

func retiredError(r Record) error {
	return hint.With(fmt.Errorf("%w: %s", ErrRetired, r.ID),
		"use the one that replaced it, or bring it back with belay memory restore")
}

func (s Session) retire(r *Record, successor string) {
	r.Retired = &Retirement{By: s.Name, Successor: successor}
	s.put(r)
}

// Archive retires a record that has no successor.
func (s Session) Archive(id string) (Record, error) {
	r, err := s.active(id)
	if err == nil {
		s.retire(&r, "")
	}
	return r, err
}

// Restore brings a record back, and retires the one that replaced it.
func (s Session) Restore(id string) (Record, error) {
	r, err := s.Get(id)
	if err == nil {
		err = s.mayChange(r)
	}
	switch {
	case err != nil:
		return r, err
	case r.Retired == nil && r.Replaces != "":
		return r, hint.With(errors.New(r.ID+" is not retired"), "to undo what it replaced, restore %s", r.Replaces)
	case r.Retired == nil:
		return r, errors.New(r.ID + " is not retired")
	case r.Retired.By != s.Name && !s.operator():
		return r, forbidden(r.Retired.By+" retired that memory", "ask the operator")
	}
	if next, err := s.Get(r.Retired.Successor); err == nil && next.Retired == nil {
		if err := s.mayChange(next); err != nil {
			return r, err
		}
		s.retire(&next, r.ID)
	} else if err == nil && next.Retired.Successor != "" {
		return r, hint.With(fmt.Errorf("%s replaced it, and has itself been replaced", next.ID), "restore that one first")
	}
	r.Retired = nil
	s.put(&r)
	return r, nil
}

// An Erasure names records to erase for good, with their corrections. Without Confirm it only previews.
type Erasure struct {
	IDs     []string `json:"ids"`
	Confirm bool     `json:"confirm,omitempty"`
}

// Erased lists the records that an Erasure erased, or would erase.
type Erased struct {
	Done     bool     `json:"erased"`
	Memories []Record `json:"memories"`
}

func (s Session) forget(e Erasure) (Erased, error) {
	ids := list(e.IDs, strings.TrimSpace)
	result := Erased{Done: e.Confirm}
	if len(ids) == 0 || len(ids) > MaxLimit {
		return result, fmt.Errorf("name from 1 to %d memories", MaxLimit)
	}
	for _, id := range ids {
		r, err := s.Get(id)
		err = cmp.Or(s.require(s.May.Delete, "delete"), err, s.mayChange(r))
		if err != nil {
			return Erased{}, err
		}
		result.Memories = append(result.Memories, r)
		if e.Confirm {
			s.Tx.Exec(`DELETE FROM memories WHERE id = ?`, id)
		}
	}
	return result, nil
}

// RemoveAgent leaves nothing for a later agent of the same name. It erases the
// personal memories, and gives the operator those that others can read.
func (s Session) RemoveAgent(name string) {
	s.Tx.Exec(`DELETE FROM memories WHERE seq IN (SELECT rowid FROM memory_index WHERE memory_index MATCH ?)`,
		has(Personal, name))
	s.Tx.Exec(`DELETE FROM memory_keys WHERE author = ?`, name)
	gone := name + " (removed)"
	s.Tx.Exec(`UPDATE memory_corrections SET author = ?2, correction = json_set(correction, '$.author', ?2)
		WHERE author = ?1`, name, gone)
	for _, r := range s.records(anyOf(has(Shared, name), has(Global, name))) {
		if r.Owner == name {
			r.Owner = Operator
		}
		if r.Author == name {
			r.Author = gone
		}
		r.With = slices.DeleteFunc(r.With, func(reader string) bool { return reader == name })
		s.save(r)
	}
}
