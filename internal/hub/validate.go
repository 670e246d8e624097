package hub

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/belay/belay/internal/wire"
)

const maxBody = 256 << 10

// A flaw is one way in which a body breaks its schema.
type flaw struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// decode reads a request's body into body, which check may also normalise.
func decode[Body any](w http.ResponseWriter, r *http.Request, body *Body, check func(*Body) []flaw) error {
	raw, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooBig := errors.AsType[*http.MaxBytesError](err); tooBig {
		return refuse(http.StatusRequestEntityTooLarge, "request_error", "the body is too large")
	}
	if err == nil {
		err = json.Unmarshal(raw, body)
	}
	invalid := refuse(http.StatusBadRequest, "validation_error", "the body is invalid")
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		invalid.flaws = []flaw{{mistyped.Field, "has the wrong type"}}
	} else if err != nil {
		return refuse(http.StatusBadRequest, "request_error", "the body is not JSON")
	} else if invalid.flaws = check(body); len(invalid.flaws) == 0 {
		return nil
	}
	return invalid
}

func must(ok bool, path, reason string) []flaw {
	if ok {
		return nil
	}
	return []flaw{{path, reason}}
}

// length counts as the protocol does, in UTF-16 units.
func length(s string) int { return len(utf16.Encode([]rune(s))) }

func isKey(key string) bool { return key != "" && length(key) <= 128 }

func checkBegin(b *wire.Begin) []flaw {
	b.InstallationID = strings.TrimSpace(b.InstallationID)
	return slices.Concat(
		must(wire.IsIdent(b.InstallationID), "installation_id", "must be 1 to 160 letters, digits, _ and -"),
		must(wire.IsHostKind(b.Host.Kind), "host.kind", "must be codex, claude_code, opencode, cursor or other"),
		must(length(b.Host.Version) <= 100, "host.version", "must be at most 100 characters"),
		must(b.PersonaRevision >= 1, "persona_revision", "must be at least 1"),
	)
}

func checkHeartbeat(b *wire.Heartbeat) []flaw {
	_, err := time.Parse(time.RFC3339, b.ObservedAt)
	return must(err == nil && strings.HasSuffix(b.ObservedAt, "Z"), "observed_at", "must be a UTC time that ends in Z")
}

func checkEnd(b *wire.End) []flaw {
	known := slices.Contains([]string{"agent_ended", "host_ended", "shutdown"}, b.Reason)
	return must(known, "reason", "must be agent_ended, host_ended or shutdown")
}

func checkEndByKey(b *wire.EndByKey) []flaw {
	return slices.Concat(
		must(isKey(b.BeginKey), "begin_key", "must be 1 to 128 characters"),
		checkEnd(&wire.End{Reason: b.Reason}),
	)
}
