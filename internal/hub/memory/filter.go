package memory

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/sqltx"
)

// MaxLimit is the most records in one answer.
const MaxLimit = 200

// A Filter says which records are wanted. The zero value selects the caller's active personal records.
type Filter struct {
	// Scopes are any of personal, shared, global and all.
	Scopes []string `json:"scopes,omitempty"`
	// Agent lets the operator see what that agent sees. If it is empty, the scope "all" covers every agent.
	Agent string `json:"agent,omitempty"`
	// A record must have one of Kinds, and each of Tags.
	Kinds   []string `json:"kinds,omitempty"`
	Tags    []string `json:"tags,omitempty"`
	Project string   `json:"project,omitempty"`
	// Since and Until bound the date that a record is about. Both are inclusive.
	Since string `json:"since,omitempty"`
	Until string `json:"until,omitempty"`
	// Retired asks for retired records instead.
	Retired bool `json:"retired,omitempty"`
	// Limit is by default 10 for a recall, and 50 for a list.
	Limit int `json:"limit,omitempty"`
	// Before is the id of the last record of a list's previous page.
	Before string `json:"before,omitempty"`
}

// facet returns an index token for a filterable value. No text can produce it, and it keeps the value's case.
func facet(name, value string) string { return name + ":" + hex.EncodeToString([]byte(value)) }

// has returns an index expression for the records that have any of these values.
func has(name string, values ...string) string {
	tokens := make([]string, len(values))
	for i, value := range values {
		tokens[i] = `"` + facet(name, value) + `"`
	}
	return anyOf(tokens...)
}

func anyOf(expressions ...string) string { return "(" + strings.Join(expressions, " OR ") + ")" }
func allOf(expressions ...string) string { return "(" + strings.Join(expressions, " AND ") + ")" }

func without(expression, unwanted string) string { return "(" + expression + " NOT " + unwanted + ")" }

const month = "2006-01"

var retired, unconfirmed = has("is", "retired"), has("is", "unconfirmed")

// facets returns the index tokens that the record can be filtered by.
// Each reader gets one, which is named after the scope.
func (r Record) facets() []string {
	all := []string{
		facet("scope", r.Scope),
		facet("author", r.Author),
		facet("kind", r.Kind),
		facet("month", r.About.Format(month)),
		facet("hub", r.HubKind()),
	}
	add := func(when bool, name string, values ...string) {
		for _, value := range values {
			if when {
				all = append(all, facet(name, value))
			}
		}
	}
	add(true, r.Scope, append([]string{r.Owner}, r.With...)...)
	add(true, "tag", r.Tags...)
	add(r.Project != "", "project", strings.ToLower(r.Project))
	add(r.Retired != nil, "is", "retired")
	add(!r.Confirmed, "is", "unconfirmed")
	return all
}

// audience returns the conditions for what an agent can read in some scopes.
// There are none when the operator asks for all scopes.
func (s Session) audience(agent string, scopes []string) ([]string, error) {
	if slices.Contains(scopes, All) {
		if agent == Operator {
			return nil, nil
		}
		scopes = []string{Personal}
		if s.operator() || s.May.ReadShared {
			scopes = []string{Personal, Shared, Global}
		}
	}
	var parts []string
	for _, scope := range scopes {
		err := s.require(s.May.ReadShared, "read_shared")
		switch {
		case scope != Personal && scope != Shared && scope != Global:
			return nil, hint.With(fmt.Errorf("%.20q is not a scope", scope), "use personal, shared, global or all")
		case scope != Personal && err != nil:
			return nil, err
		case scope == Global, scope == Shared && agent == Operator:
			parts = append(parts, has("scope", scope))
		default:
			parts = append(parts, has(scope, agent))
		}
	}
	return []string{anyOf(parts...)}, nil
}

// A selection is a Filter that has been checked.
type selection struct {
	// A record must meet all of conditions, and none of exclusions.
	conditions, exclusions []string
	// from and to are the time window, if dated; before is a seq.
	dated            bool
	from, to, before int64
	limit            int
}

// expression returns the index expression for the selected records that have all these terms.
func (sel selection) expression(terms ...string) string {
	parts := slices.Clone(sel.conditions)
	for _, term := range terms {
		parts = append(parts, `"`+term+`"`)
	}
	if len(parts) == 0 {
		parts = []string{has("scope", Personal, Shared, Global)}
	}
	if len(sel.exclusions) == 0 {
		return allOf(parts...)
	}
	return without(allOf(parts...), anyOf(sel.exclusions...))
}

// need adds a condition, unless it has no values.
func (sel *selection) need(name string, values ...string) {
	values = slices.DeleteFunc(values, func(v string) bool { return v == "" })
	if len(values) > 0 {
		sel.conditions = append(sel.conditions, has(name, values...))
	}
}

func (sel *selection) needRetired(wanted bool) {
	if wanted {
		sel.conditions = append(sel.conditions, retired)
	} else {
		sel.exclusions = append(sel.exclusions, retired)
	}
}

func (s Session) selection(f Filter, defaultLimit int) (sel selection, err error) {
	sel = selection{from: math.MinInt64, to: math.MaxInt64, before: math.MaxInt64, limit: cmp.Or(f.Limit, defaultLimit)}
	kinds := list(f.Kinds, word)
	tags := list(f.Tags, word)
	scopes := list(f.Scopes, word)
	if len(scopes) == 0 {
		scopes = []string{Personal}
	}
	agent, err := s.subject(f.Agent)
	if err != nil {
		return sel, err
	}
	sel.conditions, err = s.audience(agent, scopes)
	months, dateErr := s.window(f, &sel)
	err = cmp.Or(err, checkKinds(kinds...), dateErr)
	switch {
	case err != nil:
		return sel, err
	case sel.limit < 1 || sel.limit > MaxLimit:
		return sel, fmt.Errorf("the limit is from 1 to %d", MaxLimit)
	case len(tags) > maxTags:
		return sel, fmt.Errorf("a memory has at most %d tags", maxTags)
	}
	for _, tag := range tags {
		sel.need("tag", tag)
	}
	sel.need("kind", kinds...)
	sel.need("month", months...)
	sel.need("project", word(f.Project))
	sel.needRetired(f.Retired)
	err = s.startBefore(f.Before, &sel)
	return sel, err
}

// window sets the selection's time window. For a window of up to a year it also returns
// the months in it, which lets the index skip all other records.
func (s Session) window(f Filter, sel *selection) (months []string, err error) {
	sel.dated = f.Since != "" || f.Until != ""
	if !sel.dated {
		return nil, nil
	}
	edge := func(which string) time.Time {
		return time.UnixMilli(sqltx.Scalar[int64](s.Tx, `SELECT coalesce((SELECT `+which+`(about) FROM memories), 0)`)).UTC()
	}
	from, to := edge("min"), edge("max")
	if f.Since != "" {
		from, _, err = parseTime(f.Since, s.Now.UTC())
	}
	if f.Until != "" && err == nil {
		_, to, err = parseTime(f.Until, s.Now.UTC())
	}
	if err == nil && f.Since != "" && f.Until != "" && to.Before(from) {
		err = errors.New("the time window ends before it starts")
	}
	sel.from, sel.to = from.UnixMilli(), to.UnixMilli()
	if to.After(from.AddDate(1, 0, 0)) {
		return nil, err
	}
	for t := time.Date(from.Year(), from.Month(), 1, 0, 0, 0, 0, time.UTC); !t.After(to); t = t.AddDate(0, 1, 0) {
		months = append(months, t.Format(month))
	}
	return months, err
}

func (s Session) startBefore(id string, sel *selection) error {
	if id == "" {
		return nil
	}
	r, err := s.Get(id)
	sel.before = sqltx.Scalar[int64](s.Tx, `SELECT seq FROM memories WHERE id = ?`, r.ID)
	return err
}

// newest returns the seqs of up to n of the selected records that have all these terms.
func (s Session) newest(sel selection, n int, terms ...string) (seqs []int64) {
	from := ` FROM memory_index WHERE memory_index MATCH ?`
	args := []any{sel.expression(terms...)}
	if sel.dated {
		from = matching + ` AND about BETWEEN ? AND ?`
		args = append(args, sel.from, sel.to)
	}
	// Reading one JSON array is far faster than reading a row for each seq.
	query := `SELECT json_group_array(n) FROM (SELECT memory_index.rowid AS n` + from +
		` AND memory_index.rowid < ? ORDER BY memory_index.rowid DESC` + limitTo(n) + `)`
	into := func(*struct{}) []any { return []any{sqltx.AsJSON(&seqs)} }
	sqltx.First(s.Tx, into, query, append(args, sel.before)...)
	return seqs
}

// inOrder ends a query for the records whose seqs are given as a JSON array, in that order.
const inOrder = ` FROM json_each(?) AS wanted CROSS JOIN memories ON seq = wanted.value
	WHERE wanted.type = 'integer' ORDER BY wanted.key`

func (s Session) load(seqs []int64) []Record {
	return sqltx.All(s.Tx, asRecord, `SELECT record`+inOrder, sqltx.ToJSON(seqs))
}

// List returns the newest records that pass a filter.
func (s Session) List(f Filter) ([]Record, error) {
	sel, err := s.selection(f, 50)
	if err != nil {
		return nil, err
	}
	return s.load(s.newest(sel, sel.limit)), nil
}
