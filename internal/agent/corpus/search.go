package corpus

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/hub/rank"
)

const maxQuery, maxLimit = 2000, 100

// A Query is the text to search for, with filters on the rows.
type Query struct {
	Text string `json:"text"`
	// Where maps a column to values. A row must have one of them in that column.
	Where map[string][]string `json:"where,omitempty"`
	// Limit is by default 3.
	Limit int `json:"limit,omitempty"`
}

// ParseWhere turns filters of the form COLUMN=VALUE into a Query's Where.
func ParseWhere(filters []string) (map[string][]string, error) {
	where := map[string][]string{}
	for _, filter := range filters {
		column, value, ok := strings.Cut(filter, "=")
		if !ok {
			return nil, fmt.Errorf("the filter %.60q is not COLUMN=VALUE", filter)
		}
		where[column] = append(where[column], value)
	}
	return where, nil
}

// An Answer holds the best rows, and says how well they answer the query.
type Answer struct {
	Domain string `json:"domain"`
	// Confidence is high, medium, low or none, by Coverage: the share of the query's weight that the first row has.
	Confidence string  `json:"confidence"`
	Coverage   float64 `json:"coverage"`
	// Searched counts the rows that passed the filters, and Unmatched are the query's words that none of them has.
	Searched   int      `json:"searched"`
	Unmatched  []string `json:"unmatched"`
	Columns    []string `json:"columns"`
	Rows       []Match  `json:"rows"`
	Decisions  []string `json:"decisions"`
	NotCovered string   `json:"not_covered"`
	Source     string   `json:"source"`
	Maintainer string   `json:"maintainer"`
	Checked    string   `json:"checked"`
}

// A Match is one row's output columns.
type Match struct {
	File   string            `json:"file"`
	Line   int               `json:"line"`
	Score  float64           `json:"score"`
	Values map[string]string `json:"values"`
}

// Search filters the rows, and then ranks those that are left as if there were no others.
func (c *Corpus) Search(q Query) (Answer, error) {
	m := c.manifest
	limit := cmp.Or(q.Limit, 3)
	switch {
	case strings.TrimSpace(q.Text) == "":
		return Answer{}, errors.New("the query is empty")
	case utf8.RuneCountInString(q.Text) > maxQuery:
		return Answer{}, fmt.Errorf("a query may have at most %d characters", maxQuery)
	case limit < 1 || limit > maxLimit:
		return Answer{}, fmt.Errorf("the limit is from 1 to %d", maxLimit)
	}
	if err := c.checkColumns(slices.Sorted(maps.Keys(q.Where))); err != nil {
		return Answer{}, err
	}
	rows, documents := c.filter(q.Where)
	words := rank.Query(q.Text)
	a := Answer{
		Domain: c.domain, Searched: len(rows), Columns: m.Output, Rows: []Match{},
		NotCovered: m.NotCovered, Source: m.Source, Maintainer: m.Maintainer, Checked: c.checked,
	}
	var weights []float64
	weights, a.Unmatched = weigh(words, documents)
	scores := rank.Scores(documents, words, weights)
	var best []int
	for i, score := range scores {
		if score > 0 {
			best = append(best, i)
		}
	}
	slices.SortStableFunc(best, func(i, j int) int { return cmp.Compare(scores[j], scores[i]) })
	var shown []row
	for _, i := range best[:min(len(best), limit)] {
		match := Match{rows[i].file, rows[i].line, round(scores[i]), map[string]string{}}
		for _, column := range m.Output {
			match.Values[column] = rows[i].cell(column)
		}
		a.Rows = append(a.Rows, match)
		shown = append(shown, rows[i])
	}
	a.Confidence = "none"
	if len(best) > 0 {
		a.Coverage, a.Confidence = confidence(documents[best[0]], words, weights)
	}
	a.Decisions = c.decide(rank.Terms(q.Text), shown)
	return a, nil
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

// passes returns a test for rows that have, in each column, one of its values.
func passes(where map[string][]string) func(row) bool {
	wanted := map[string][]string{}
	for column, values := range where {
		for _, value := range values {
			wanted[columnKey(column)] = append(wanted[columnKey(column)], fold(value))
		}
	}
	return func(r row) bool {
		for key, values := range wanted {
			if !slices.Contains(values, fold(r.at(key))) {
				return false
			}
		}
		return true
	}
}

// filter returns the rows that pass, and the search terms of each. It leaves out a row with nothing to search,
// such as a row of totals.
func (c *Corpus) filter(where map[string][]string) (rows []row, documents [][]string) {
	wanted := passes(where)
	stems := rank.Stems{}
	var keys []string
	for _, column := range c.manifest.Search {
		keys = append(keys, columnKey(column))
	}
	for _, r := range c.rows {
		if !wanted(r) {
			continue
		}
		var terms []string
		for _, key := range keys {
			terms = append(terms, stems.Terms(r.at(key))...)
		}
		if len(terms) > 0 {
			rows = append(rows, r)
			documents = append(documents, terms)
		}
	}
	return rows, documents
}

// weigh returns each word's weight, and the words that no row has. Such a word weighs as much as one that a
// single row has.
func weigh(words []rank.Word, documents [][]string) (weights []float64, unmatched []string) {
	unmatched = []string{}
	for _, word := range words {
		having := 0
		for _, terms := range documents {
			if slices.Contains(terms, word.Term) {
				having++
			}
		}
		weights = append(weights, rank.Weight(max(having, 1), len(documents)))
		if having == 0 {
			unmatched = append(unmatched, word.Text)
		}
	}
	return weights, unmatched
}

func confidence(terms []string, words []rank.Word, weights []float64) (coverage float64, level string) {
	var has, all float64
	for i, word := range words {
		all += weights[i]
		if slices.Contains(terms, word.Term) {
			has += weights[i]
		}
	}
	coverage = round(has / all)
	switch {
	case rank.Vague(words):
	case coverage >= 0.75:
		return coverage, "high"
	case coverage >= 0.4:
		return coverage, "medium"
	}
	return coverage, "low"
}

// decide returns the advice of each manifest rule that fits the query and the rows shown.
func (c *Corpus) decide(query []string, shown []row) []string {
	decisions := []string{}
	spaced := func(terms []string) string { return " " + strings.Join(terms, " ") + " " }
	asked := func(phrase string) bool { return strings.Contains(spaced(query), spaced(rank.Terms(phrase))) }
	for _, r := range c.manifest.Rules {
		where := map[string][]string{}
		for column, given := range r.IfRow {
			values, isList := given.([]any)
			if !isList {
				values = []any{given}
			}
			for _, value := range values {
				where[column] = append(where[column], fmt.Sprint(value))
			}
		}
		queryMatches := len(r.IfQuery) == 0 || slices.ContainsFunc(r.IfQuery, asked)
		if queryMatches && (len(where) == 0 || slices.ContainsFunc(shown, passes(where))) {
			decisions = append(decisions, strings.TrimSpace(r.Then))
		}
	}
	return decisions
}
