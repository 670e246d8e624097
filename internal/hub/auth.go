package hub

import (
	"database/sql"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/wire"
)

type tokenKind int

const (
	agentToken tokenKind = iota + 1
	sessionToken
)

// A caller is whom a token belongs to.
type caller struct {
	kind    tokenKind
	agentID string
	session session // for a sessionToken
}

// authenticate makes the protocol's checks of access, in its order.
func authenticate(tx *sql.Tx, r *http.Request, want tokenKind, now time.Time) (caller, error) {
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	who, err := identify(tx, token)
	switch {
	case !bearer || errors.Is(err, sql.ErrNoRows):
		return caller{}, refuse(http.StatusUnauthorized, wire.CodeUnauthorized, "the token is missing or unknown")
	case err != nil:
		return caller{}, err
	case who.kind != want:
		return caller{}, refuse(http.StatusForbidden, wire.CodeForbidden, "this route takes another kind of token")
	case who.kind == sessionToken && !who.session.live(now):
		return caller{}, refuse(http.StatusUnauthorized, who.session.lossCode(), "the session is over")
	}
	return who, nil
}

func identify(tx *sql.Tx, token string) (caller, error) {
	s, err := scanSession(tx.QueryRow(selectSessions+`WHERE token_hash = ?`, hash(token)))
	if !errors.Is(err, sql.ErrNoRows) {
		return caller{kind: sessionToken, agentID: s.agentID, session: s}, err
	}
	who := caller{kind: agentToken}
	err = tx.QueryRow(`SELECT id FROM agents WHERE token_hash = ?`, hash(token)).Scan(&who.agentID)
	return who, err
}
