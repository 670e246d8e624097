package hubserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/belay/belay/internal/model/olimpyx"
)

const maxBody = 256 << 10

// A fieldError says which field of a request breaks the schema, and how.
type fieldError struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// decode reads a request's body into body, which check may also normalise.
func decode[Body any](w http.ResponseWriter, r *http.Request, body *Body, check func(*Body) []fieldError) error {
	raw, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		return refuse(http.StatusRequestEntityTooLarge, "request_error", "the body is too large")
	}
	if err == nil {
		err = json.Unmarshal(raw, body)
	}
	var problems []fieldError
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		problems = []fieldError{{mistyped.Field, "has the wrong type"}}
	} else if err != nil {
		return refuse(http.StatusBadRequest, "request_error", "the body is not JSON")
	} else {
		problems = check(body)
	}
	if len(problems) == 0 {
		return nil
	}
	message := "the body is invalid: " + problems[0].Path + " " + problems[0].Reason
	return refuse(http.StatusBadRequest, "validation_error", message).with(problems)
}

func must(ok bool, path, reason string) []fieldError {
	if ok {
		return nil
	}
	return []fieldError{{path, reason}}
}

// length counts as the protocol does, in UTF-16 units.
func length(s string) int { return len(utf16.Encode([]rune(s))) }

// text trims *s, which must then be 1 to limit long.
func text(s *string, path string, limit int) []fieldError {
	*s = strings.TrimSpace(*s)
	return must(*s != "" && length(*s) <= limit, path, fmt.Sprintf("must be 1 to %d characters", limit))
}

func atMost(s *string, path string, limit int) []fieldError {
	return must(s == nil || length(*s) <= limit, path, fmt.Sprintf("must be at most %d characters", limit))
}

// texts applies text to each item of a list, which may have at most count items.
func texts(list []string, path string, count, limit int) []fieldError {
	if len(list) > count {
		return []fieldError{{path, fmt.Sprintf("must have at most %d items", count)}}
	}
	var problems []fieldError
	for i := range list {
		problems = append(problems, text(&list[i], fmt.Sprintf("%s.%d", path, i), limit)...)
	}
	return problems
}

// tags normalises a list of at most count tags, and drops repeats.
func tags(list *[]string, count int) []fieldError {
	problems := texts(*list, "tags", count, 50)
	if len(problems) > 0 {
		return problems
	}
	distinct := (*list)[:0]
	for _, tag := range *list {
		tag = strings.ToLower(tag)
		if !slices.Contains(distinct, tag) {
			distinct = append(distinct, tag)
			problems = append(problems, must(olimpyx.IsIdent(tag), "tags", "must be made of letters, digits, _ and -")...)
		}
	}
	*list = distinct
	return problems
}

func ident(s *string, path string) []fieldError {
	*s = strings.TrimSpace(*s)
	return must(olimpyx.IsIdent(*s), path, "must be 1 to 160 letters, digits, _ and -")
}

func oneOf(s, path string, choices ...string) []fieldError {
	return must(slices.Contains(choices, s), path, "must be one of "+strings.Join(choices, ", "))
}

// ifGiven ignores the errors of an optional field that was left out.
func ifGiven(s string, problems []fieldError) []fieldError {
	if s == "" {
		return nil
	}
	return problems
}

func isKey(key string) bool { return key != "" && length(key) <= 128 }

func checkBegin(b *olimpyx.Begin) []fieldError {
	return slices.Concat(
		ident(&b.InstallationID, "installation_id"),
		must(olimpyx.IsHostKind(b.Host.Kind), "host.kind", "must be codex, claude_code, opencode, cursor or other"),
		atMost(&b.Host.Version, "host.version", 100),
		must(b.PersonaRevision >= 1, "persona_revision", "must be at least 1"),
	)
}

func checkHeartbeat(b *olimpyx.Heartbeat) []fieldError {
	_, err := time.Parse(time.RFC3339, b.ObservedAt)
	return must(err == nil && strings.HasSuffix(b.ObservedAt, "Z"), "observed_at", "must be a UTC time that ends in Z")
}

func checkEnd(b *olimpyx.End) []fieldError {
	return oneOf(b.Reason, "reason", "agent_ended", "host_ended", "shutdown")
}

func checkEndByKey(b *olimpyx.EndByKey) []fieldError {
	return slices.Concat(
		must(isKey(b.BeginKey), "begin_key", "must be 1 to 128 characters"),
		checkEnd(&olimpyx.End{Reason: b.Reason}),
	)
}
