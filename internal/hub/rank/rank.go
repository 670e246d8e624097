package rank

import (
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// maxWord is how many bytes of a word count.
const maxWord = 64

// standsAlone lists the scripts that are written without spaces, and symbols.
var standsAlone = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.So}

// words splits text into words, and ignores case, accents and punctuation.
// In scripts that have no spaces each character is a word, and so is each symbol.
func words(text string) []string {
	var spaced strings.Builder
	for _, c := range strings.ToLower(norm.NFKD.String(text)) {
		switch {
		case c >= 0x300 && c <= 0x36f, unicode.Is(unicode.Variation_Selector, c):
		case c > unicode.MaxLatin1 && unicode.In(c, standsAlone...):
			spaced.WriteString(" " + string(c) + " ")
		case unicode.IsLetter(c) || unicode.IsNumber(c) || unicode.IsMark(c):
			spaced.WriteRune(c)
		default:
			spaced.WriteByte(' ')
		}
	}
	return strings.Fields(spaced.String())
}

func stem(word string) string {
	return english.Stem(strings.ToValidUTF8(word[:min(len(word), maxWord)], ""), true)
}

// Terms returns a document's words as English stems. The only ASCII in a term is letters and digits.
func Terms(text string) []string { return Stems{}.Terms(text) }

// Stems caches each word's stem, which saves time over many documents.
type Stems map[string]string

// Terms is like the function Terms, but uses the cache.
func (s Stems) Terms(text string) []string {
	terms := words(text)
	for i, word := range terms {
		terms[i] = s[word]
		if terms[i] == "" {
			terms[i] = stem(word)
			s[word] = terms[i]
		}
	}
	return terms
}

// A Word is one word of a query, with its term.
type Word struct{ Text, Term string }

// Query returns a text's words, one for each term. It drops those such as "the", unless there are no others.
func Query(text string) (query []Word) {
	all := words(text)
	seen := map[string]bool{}
	if telling := slices.DeleteFunc(slices.Clone(all), english.IsStopWord); len(telling) > 0 {
		all = telling
	}
	for _, word := range all {
		if term := stem(word); !seen[term] {
			query = append(query, Word{word, term})
			seen[term] = true
		}
	}
	return query
}

// Vague reports whether a query has only words such as "the".
func Vague(query []Word) bool {
	return !slices.ContainsFunc(query, func(w Word) bool { return !english.IsStopWord(w.Text) })
}

// Weight returns the weight of a term, given how many documents have it and how many there are.
func Weight(having, all int) float64 {
	return math.Log1p((float64(all-having) + 0.5) / (float64(having) + 0.5))
}

// Scores gives each document's BM25, for a query whose words have these weights.
func Scores(documents [][]string, query []Word, weights []float64) []float64 {
	const k1, b = 1.2, 0.75
	place, total := map[string]int{}, 0
	for i, word := range query {
		place[word.Term] = i
	}
	for _, terms := range documents {
		total += len(terms)
	}
	scores, counts := make([]float64, len(documents)), make([]float64, len(query))
	for d, terms := range documents {
		clear(counts)
		for _, term := range terms {
			if i, wanted := place[term]; wanted {
				counts[i]++
			}
		}
		length := float64(len(terms)*len(documents)) / float64(max(total, 1))
		for i, n := range counts {
			scores[d] += weights[i] * n * (k1 + 1) / (n + k1*(1-b+b*length))
		}
	}
	return scores
}
