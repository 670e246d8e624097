// Package hint gives an error a second line that tells the user what to do.
package hint

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	hint string
}

func (h hinted) Unwrap() error { return h.error }

// With returns err with a hint. The hint is not part of the error's message.
func With(err error, format string, args ...any) error {
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Of returns the outermost hint in err, or "".
func Of(err error) string {
	h, _ := errors.AsType[hinted](err)
	return h.hint
}
