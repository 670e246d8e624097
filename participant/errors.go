package participant

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/internal/base/lazy"
)

// A hubError is a failed call, with all that is known about how it failed.
type hubError struct {
	text       string
	cause      error
	status     int // 0 if nothing was refused
	code       string
	message    string // the hub's own words
	signal     Signal
	temporary  bool
	retryAfter time.Duration
	noEffect   bool // the request surely changed nothing
}

func (e *hubError) Error() string { return e.text }

// Is stands in for Unwrap, because the cause's own text may quote the server.
func (e *hubError) Is(target error) bool { return errors.Is(e.cause, target) }

// Temporary reports whether the same call may work later: after a network
// fault, a timeout, a 5xx or a 429. An error with a signal is never temporary.
func Temporary(err error) bool {
	e, ok := errors.AsType[*hubError](err)
	return ok && e.temporary && e.signal == ""
}

// RetryAfter returns how long the hub asked the caller to wait, or 0. It is at
// most a day.
func RetryAfter(err error) time.Duration {
	if e, ok := errors.AsType[*hubError](err); ok {
		return e.retryAfter
	}
	return 0
}

// Refusal returns the status, code and message with which the hub refused a
// call. The status is 0 if it did not, and a gateway's refusal has no code.
func Refusal(err error) (status int, code, message string) {
	if e, ok := errors.AsType[*hubError](err); ok {
		return e.status, e.code, e.message
	}
	return 0, "", ""
}

// HadNoEffect reports whether a call that failed surely changed nothing on the hub.
func HadNoEffect(err error) bool {
	e, ok := errors.AsType[*hubError](err)
	return ok && e.noEffect
}

func parseRetryAfter(header string) time.Duration {
	if date, err := http.ParseTime(header); err == nil {
		return seconds(int(time.Until(date).Seconds()), 0)
	}
	n, _ := strconv.Atoi(header)
	return seconds(n, 0)
}

// seconds turns a server's number into a duration of at most a day, which is the longest life of a session.
func seconds(n int, otherwise time.Duration) time.Duration {
	if n <= 0 {
		return otherwise
	}
	return time.Duration(min(n, 24*60*60)) * time.Second
}

var tokenLike = lazy.Regexp(`[A-Za-z0-9_-]{43,}`)

// sanitize makes a server's text fit to show: one short printable line with no token.
func sanitize(text, token string) string {
	const limit = 200
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
	text = tokenLike().ReplaceAllString(strings.ReplaceAll(text, token, "[redacted]"), "[redacted]")
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return text
}
