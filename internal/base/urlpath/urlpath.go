package urlpath

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/base/lazy"
)

// Check returns an error if a pattern is malformed.
func Check(pattern string) error {
	switch {
	case !strings.HasPrefix(pattern, "/"):
		return errors.New(`start it with "/", and leave out the scheme and host`)
	case strings.ContainsAny(pattern, "?#"):
		return errors.New("it cannot have a query")
	case strings.Contains(strings.TrimSuffix(pattern, "/**"), "**"):
		return errors.New(`"**" can stand only at its end`)
	}
	if _, ok := segments(pattern); !ok {
		return errors.New(`it has "..", "//", a backslash, a control character or a stray "%"`)
	}
	return nil
}

// Match reports whether a pattern covers a path, given as the request has it, with its escapes.
func Match(pattern, path string) bool {
	want, wellFormed := segments(strings.TrimSuffix(pattern, "**"))
	if strings.HasSuffix(pattern, "**") && !strings.HasSuffix(pattern, "/**") {
		return false
	}
	have, plain := segments(path)
	return wellFormed && plain && len(have) >= len(want) && slices.EqualFunc(want, have[:len(want)], matchSegment)
}

// Covers reports whether the pattern outer matches every path that the pattern inner does.
func Covers(outer, inner string) bool {
	// A "*" of inner is then a character, which only a "*" of outer matches.
	return Match(outer, strings.TrimSuffix(inner, "**"))
}

// segments splits a path and decodes its segments. It reports false if a server could find another path in it.
func segments(path string) ([]string, bool) {
	rest, rooted := strings.CutPrefix(path, "/")
	if !rooted || rest == "" {
		return nil, rooted
	}
	all := strings.Split(strings.TrimSuffix(rest, "/"), "/")
	for i, escaped := range all {
		segment, err := url.PathUnescape(escaped)
		if err != nil || !unambiguous(segment) {
			return nil, false
		}
		all[i] = segment
	}
	return all, true
}

// stillEscaped matches a backslash, and what a second decoding would change.
var stillEscaped = lazy.Regexp(`(?i)\\|%u?[0-9a-f]{2}`)

// unambiguous reports whether a decoded segment leads downwards on every server. Some servers decode a second
// time, fold Unicode, split at an encoded slash or a backslash, or drop what follows ";".
func unambiguous(segment string) bool {
	if !utf8.ValidString(segment) || strings.ContainsFunc(segment, unicode.IsControl) {
		return false
	}
	folded := norm.NFKC.String(segment)
	if stillEscaped().MatchString(folded) {
		return false
	}
	for part := range strings.SplitSeq(folded, "/") {
		if end := strings.IndexAny(part, ";?#"); end >= 0 {
			part = part[:end]
		}
		if strings.Trim(part, ". ") == "" {
			return false
		}
	}
	return true
}

// matchSegment matches one segment. A "*" matches no separator, even one that was encoded: a server that splits
// there would see the rest of the pattern in another place.
func matchSegment(pattern, segment string) bool {
	pieces := strings.Split(pattern, "*")
	if len(pieces) == 1 {
		return pattern == segment
	}
	for _, separator := range []string{"/", ";", "?", "#"} {
		if strings.Count(segment, separator) != strings.Count(pattern, separator) {
			return false
		}
	}
	rest, ok := strings.CutPrefix(segment, pieces[0])
	for _, piece := range pieces[1 : len(pieces)-1] {
		if ok {
			_, rest, ok = strings.Cut(rest, piece)
		}
	}
	return ok && strings.HasSuffix(rest, pieces[len(pieces)-1])
}
