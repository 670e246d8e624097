package harness

import (
	"slices"
	"strings"
	"unicode"
)

// The details of a state.
const (
	permission = "permission"
	trust      = "trust"
	login      = "login"
	dialog     = "dialog"
	badKey     = "bad_key"
	rateLimit  = "rate_limit"
	apiError   = "api_error"
)

// failure tells from its message what kind of error the model's API gave.
// The wording is the provider's, so it is the same under every harness.
func failure(message string) string {
	words := strings.FieldsFunc(strings.ToLower(message), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	text := " " + strings.Join(words, " ") + " "
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(text, " "+p+" ") })
	}
	switch {
	case says("401", "unauthorized", "authentication", "api key", "run login", "not logged in"):
		return badKey
	case says("429", "rate limit", "rate limited", "too many requests", "usage limit", "quota", "resource exhausted"):
		return rateLimit
	}
	return apiError
}
