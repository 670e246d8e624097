package kubeapi

import (
	"errors"
	"net/http"
	"strings"
)

// An Error is the API server's refusal of a request.
type Error struct {
	Code    int    `json:"code"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

func hasCode(err error, code int) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Code == code
}

// IsNotFound reports whether the object does not exist.
func IsNotFound(err error) bool { return hasCode(err, http.StatusNotFound) }

// IsConflict reports whether the name is taken, or belongs to another object than the one that was meant.
func IsConflict(err error) bool { return hasCode(err, http.StatusConflict) }

// IsOverQuota reports whether a ResourceQuota has no room for the object at present.
func IsOverQuota(err error) bool {
	return hasCode(err, http.StatusForbidden) && strings.Contains(err.Error(), "exceeded quota")
}

// IsTemporary reports whether the same request may succeed later. Unless a quota or a rate limit refused it,
// the request may also have had its effect.
func IsTemporary(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	if !ok {
		return err != nil
	}
	switch refusal.Code {
	case http.StatusUnauthorized, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	}
	return refusal.Code >= http.StatusInternalServerError || IsOverQuota(err)
}
