package gateway

import (
	"net/url"
	"slices"
	"strings"
)

// shortestSecret is the shortest key that is hidden in a model's answer too,
// not only in errors. Local servers take words such as "ollama" for a key.
const shortestSecret = 16

// A redactor takes keys out of what an upstream says.
type redactor struct {
	// forms are the keys as a server might quote them, the longest first.
	forms []string
	// held is the end of the stream so far, if a key starts like it.
	held string
}

func (u upstream) redactor(shortest int) *redactor {
	var forms []string
	for _, key := range u.real {
		if len(key) >= shortest {
			forms = append(forms, key, url.QueryEscape(key), strings.ReplaceAll(key, "/", `\/`))
		}
	}
	slices.SortStableFunc(forms, func(a, b string) int { return len(b) - len(a) })
	return &redactor{forms: slices.Compact(forms)}
}

func (r *redactor) all(text string) string {
	for _, form := range r.forms {
		text = strings.ReplaceAll(text, form, "***")
	}
	return text
}

// next takes a piece of a stream and returns what is safe to pass on. An event
// ends in a line break, which no key holds, so none is delayed.
func (r *redactor) next(piece string) string {
	text := r.all(r.held + piece)
	safe := len(text)
	for _, form := range r.forms {
		for i := max(0, len(text)-len(form)); i < safe; i++ {
			if strings.HasPrefix(form, text[i:]) {
				safe = i
			}
		}
	}
	r.held = text[safe:]
	return text[:safe]
}
