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

// precision ranks details, so that a source that knows more can add to one that
// only knows the state.
func precision(detail string) int {
	switch detail {
	case "":
		return 0
	case dialog, apiError:
		return 1
	}
	return 2
}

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
	case says("429", "rate limit", "rate limited", "too many requests",
		"usage limit", "quota", "resource exhausted", "cooling down"):
		return rateLimit
	}
	return apiError
}
