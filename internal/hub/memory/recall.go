package memory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/hub/rank"
	"github.com/belay/belay/internal/hub/sqltx"
)

// These bound the work of a recall, however large the store is.
const (
	maxWords = 32
	// perWord is how many of the newest records with each word are looked at.
	perWord = 500
	// population is where the count of the readable records stops.
	population = 4 * perWord
	// shortlist is how many records are scored in full, unless more are asked for.
	shortlist = 100
)

// A Query is plain text: no character or word in it has a special meaning.
type Query struct {
	Text string `json:"text"`
	Filter
}

func queryOf(text string) ([]rank.Word, error) {
	if utf8.RuneCountInString(text) > MaxText {
		return nil, fmt.Errorf("a query may have at most %d characters", MaxText)
	}
	words := rank.Query(text)
	return words[:min(len(words), maxWords)], nil
}

func termsOf(words []rank.Word) (terms []string) {
	for _, w := range words {
		terms = append(terms, w.Term)
	}
	return terms
}

// Recall ranks by BM25, and among equals by importance and then by age. FTS5's own
// bm25 is not used: it scores every match, and its word counts, and so the
// order of its results, would leak facts about other agents' memories.
func (s Session) Recall(q Query) ([]Record, error) {
	sel, err := s.selection(q.Filter, 10)
	words, tooLong := queryOf(q.Text)
	err = cmp.Or(err, tooLong)
	if err != nil || len(words) == 0 {
		return []Record{}, err
	}
	seqs, weights := s.candidates(sel, termsOf(words))
	var documents [][]string
	terms := sqltx.Scanner(func(column any) error {
		documents = append(documents, strings.Fields(fmt.Sprint(column)))
		return nil
	})
	hits := sqltx.All(s.Tx, func(h *hit) []any { return []any{&h.seq, &h.importance, terms} },
		`SELECT seq, record ->> 'importance', terms`+inOrder, sqltx.ToJSON(seqs))
	for i, score := range rank.Scores(documents, words, weights) {
		hits[i].score = score
	}
	return s.load(best(hits, sel.limit)), nil
}

// candidates returns the records whose terms weigh most, and each term's weight.
func (s Session) candidates(sel selection, terms []string) (seqs []int64, weights []float64) {
	all := s.count(sel.expression(), population)
	wanted := max(shortlist, sel.limit)
	worth := map[int64]float64{}
	total := 0.0
	cut := false // whether some term has more records than were looked at
	for _, term := range terms {
		having := s.newest(sel, perWord, term)
		weight := rank.Weight(len(having), all)
		for _, seq := range having {
			worth[seq] += weight
		}
		weights = append(weights, weight)
		total += weight
		if len(having) == perWord {
			cut = true
		}
	}
	// An old record with all the words must not be lost because each of them is common.
	if cut && len(terms) > 1 {
		for _, seq := range s.newest(sel, wanted, terms...) {
			worth[seq] = total
		}
	}
	hits := make([]hit, 0, len(worth))
	for seq, score := range worth {
		hits = append(hits, hit{seq: seq, score: score})
	}
	return best(hits, wanted), weights
}

type hit struct {
	seq        int64
	score      float64
	importance int
}

// best returns the seqs of the first n hits: by score, then by importance, and then the newest.
func best(hits []hit, n int) (seqs []int64) {
	slices.SortFunc(hits, func(a, b hit) int {
		return cmp.Or(cmp.Compare(b.score, a.score), b.importance-a.importance, cmp.Compare(b.seq, a.seq))
	})
	for _, h := range hits[:min(len(hits), n)] {
		seqs = append(seqs, h.seq)
	}
	return seqs
}

// standing returns the rules and decisions for an agent's briefing. Those that others wrote
// come first, so the agent's own records cannot crowd them out.
func (s Session) standing(agent string) (all []Record, err error) {
	agent, err = s.subject(agent)
	if err != nil {
		return nil, err
	}
	readable := []string{has("scope", Global)}
	if agent != Operator {
		readable, _ = s.audience(agent, []string{All})
	}
	audience := without(allOf(readable...), anyOf(retired, without(unconfirmed, has("author", agent))))
	top := func(kind string, n int) []Record {
		const order = ` ORDER BY record ->> 'author' = ?, record ->> 'importance' DESC, seq DESC LIMIT ?`
		return sqltx.All(s.Tx, asRecord, `SELECT record`+matching+order, allOf(has("kind", kind), audience), agent, n)
	}
	return append(top(Rule, 10), top(Decision, 5)...), nil
}
