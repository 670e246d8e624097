package memory

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/sqltx"
)

// A Proposal is a change to the fields of the record with this ID.
type Proposal struct {
	ID string `json:"id"`
	Fields
	Reason string `json:"reason,omitempty"`
}

// The states of a Correction.
const (
	open       = "open"
	applied    = "applied"
	rejected   = "rejected"
	rolledBack = "rolled_back"
)

// A Correction is a stored Proposal and its state.
type Correction struct {
	ID       string `json:"id"`
	MemoryID string `json:"memory_id"`
	Author   string `json:"author"`
	State    string `json:"state"`
	// Version is the version that the record must still have for the correction to be applied or rolled back.
	Version   int       `json:"version"`
	Before    Fact      `json:"before"`
	After     Fact      `json:"after"`
	Reason    string    `json:"reason,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

func asCorrection(c *Correction) []any { return []any{sqltx.AsJSON(c)} }

func (s Session) putCorrection(c Correction) {
	s.Tx.Exec(`INSERT INTO memory_corrections (id, memory_id, author, state, correction) VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (id) DO UPDATE SET state = ?4, correction = ?5`, c.ID, c.MemoryID, c.Author, c.State, sqltx.ToJSON(c))
}

func (s Session) update(p Proposal) (Correction, error) {
	r, err := s.Get(p.ID)
	err = cmp.Or(s.MayWrite(Personal), noSecret(p), err)
	if err != nil {
		return Correction{}, err
	}
	c := Correction{
		ID:        NewID("cor"),
		MemoryID:  r.ID,
		Author:    s.Name,
		State:     open,
		Version:   r.Version,
		Before:    r.Fact,
		Reason:    p.Reason,
		CreatedAt: s.Now.UTC(),
	}
	c.After, err = p.applyTo(r.Fact, c.CreatedAt)
	other := sqltx.Scalar[string](s.Tx, `SELECT id FROM memory_corrections WHERE memory_id = ? AND state = ?`, r.ID, open)
	switch {
	case err != nil:
	case r.Retired != nil:
		err = retiredError(r)
	case other != "":
		err = hint.With(errors.New("that memory has an open correction already, "+other),
			"an operator must first apply or reject it, with belay memory review")
	case sqltx.ToJSON(c.After) == sqltx.ToJSON(c.Before):
		err = errors.New("the correction changes nothing")
	case utf8.RuneCountInString(p.Reason) > MaxText:
		err = fmt.Errorf("a reason may have at most %d characters", MaxText)
	default:
		s.putCorrection(c)
	}
	return c, err
}

// A Queue is what waits for an operator, newest first. An agent sees only its own part.
type Queue struct {
	Corrections []Correction `json:"corrections"`
	// Unconfirmed are the rules and decisions that agents wrote for others.
	Unconfirmed []Record `json:"unconfirmed"`
}

func (s Session) review(closedToo bool) (Queue, error) {
	waiting := without(allOf(unconfirmed, has("kind", Rule, Decision)), retired)
	if !s.operator() {
		waiting = allOf(waiting, has("author", s.Name))
	}
	corrections := sqltx.All(s.Tx, asCorrection, `SELECT correction FROM memory_corrections
		WHERE (? OR state = ?) AND (? OR author = ?) ORDER BY seq DESC LIMIT ?`,
		closedToo, open, s.operator(), s.Name, MaxLimit)
	const newestFirst = `SELECT record` + matching + ` ORDER BY memory_index.rowid DESC LIMIT ?`
	records := sqltx.All(s.Tx, asRecord, newestFirst, waiting, MaxLimit)
	return Queue{Corrections: corrections, Unconfirmed: records}, nil
}

// A Verdict is an operator's decision: to "apply", "reject" or "rollback" a correction,
// or to "confirm" or "reject" a record.
type Verdict struct {
	Action string `json:"action"`
	ID     string `json:"id"`
}

func (s Session) decide(v Verdict) (Record, error) {
	if !s.operator() {
		return Record{}, forbidden("only the operator decides a review", "it waits in belay memory review")
	}
	const query = `SELECT correction FROM memory_corrections WHERE id = ?`
	c, found := sqltx.First(s.Tx, asCorrection, query, strings.TrimSpace(v.ID))
	if found {
		return s.decideCorrection(v.Action, c)
	}
	r, err := s.active(v.ID)
	switch {
	case v.Action != "confirm" && v.Action != "reject" || strings.HasPrefix(v.ID, "cor_"):
		return r, hint.With(fmt.Errorf("there is no such correction as %.40q", v.ID), "belay memory review --all lists them")
	case err != nil:
		return r, err
	case v.Action == "reject":
		// If the rejected record was unconfirmed, restore the one that it replaced.
		if old, err := s.Get(r.Replaces); err == nil && !r.Confirmed && old.Retired != nil && old.Retired.Successor == r.ID {
			old.Retired = nil
			s.put(&old)
		}
		s.retire(&r, "")
	default:
		r.Confirmed = true
		s.save(r)
	}
	return r, nil
}

func (s Session) decideCorrection(action string, c Correction) (Record, error) {
	steps := map[string]struct {
		from, to string
		fact     *Fact // what the record becomes, if it changes
	}{
		"apply":    {open, applied, &c.After},
		"reject":   {open, rejected, nil},
		"rollback": {applied, rolledBack, &c.Before},
	}
	step, known := steps[action]
	r, err := s.Get(c.MemoryID)
	switch {
	case err != nil:
		return r, err
	case !known:
		return r, hint.With(fmt.Errorf("cannot %.20s a correction", action), "use apply, reject or rollback")
	case c.State != step.from:
		return r, fmt.Errorf("cannot %s the correction: it is %s, not %s", action, c.State, step.from)
	case step.fact != nil && r.Version != c.Version:
		err := fmt.Errorf("cannot %s the correction: it is for version %d of the memory, which is now at %d",
			action, c.Version, r.Version)
		return r, hint.With(err, "reject it if it is open, and propose a new one")
	case step.fact != nil:
		r.Fact = *step.fact
		s.put(&r)
		c.Version = r.Version
	}
	c.State = step.to
	s.putCorrection(c)
	return r, nil
}
