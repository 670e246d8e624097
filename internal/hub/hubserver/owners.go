package hubserver

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
)

var errRegistrationClosed = refuse(http.StatusForbidden, "registration_closed",
	"whoever runs this hub makes accounts, with belay hub add-owner")

func (s *store) localOwner() string { return scalar[string](s, `SELECT id FROM owners WHERE local`) }

// OwnerToken issues a ten-minute token for the local owner. That owner has no
// password: anyone who can write the database may act as the local owner.
func (h *Hub) OwnerToken(ctx context.Context) (token string, err error) {
	err = h.transact(ctx, false, func(s *store) error {
		token = s.addOwnerToken(s.localOwner(), 10*time.Minute)
		return nil
	})
	if err != nil {
		return "", fmt.Errorf("cannot act as the hub's owner: %w", err)
	}
	return token, nil
}

func (s *store) addOwnerToken(ownerID string, lifetime time.Duration) string {
	token := newToken()
	s.exec(`DELETE FROM owner_tokens WHERE expires_at <= ?`, s.stamp())
	s.exec(`INSERT INTO owner_tokens VALUES (?, ?, ?)`, hash(token), ownerID, s.now.Add(lifetime).UnixNano())
	return token
}

// hashPassword hashes a password. It is slow on purpose, so do not call it inside a transaction.
func hashPassword(password string, salt []byte) ([]byte, error) {
	return pbkdf2.Key(sha256.New, password, salt, 600_000, sha256.Size)
}

func ownerColumns(o *olimpyx.Owner) []any {
	return []any{&o.OwnerID, &o.Email, &o.Name, asTime(&o.CreatedAt)}
}

const selectOwners = `SELECT id, coalesce(email, ''), name, created_at FROM owners `

// AddOwner makes an account. With reset it instead changes the password of an
// existing one, and ends its logins.
func (h *Hub) AddOwner(ctx context.Context, account olimpyx.Login, name string, reset bool) (olimpyx.Owner, error) {
	var o olimpyx.Owner
	problems := slices.Concat(
		checkLogin(&account),
		must(length(account.Password) >= 12, "password", "must be at least 12 characters"),
		ifGiven(name, text(&name, "name", 100)),
	)
	if len(problems) > 0 {
		return o, fmt.Errorf("the %s %s", problems[0].Path, problems[0].Reason)
	}
	if name == "" {
		name, _, _ = strings.Cut(account.Email, "@")
	}
	salt := random(16)
	hashed, err := hashPassword(account.Password, salt)
	if err != nil {
		return o, err
	}
	err = h.transact(ctx, false, func(s *store) error {
		var found bool
		o, found = first(s, ownerColumns, selectOwners+`WHERE email = ?`, account.Email)
		switch {
		case found && !reset:
			return hint.With(errors.New(account.Email+" has an account"), "--reset-password changes its password")
		case !found && reset:
			return errors.New(account.Email + " has no account")
		case !found:
			o = olimpyx.Owner{OwnerID: memory.NewID("own"), Email: account.Email, Name: name, CreatedAt: olimpyx.Time(s.now)}
			s.exec(`INSERT INTO owners (id, local, email, name, created_at) VALUES (?, 0, ?, ?, ?)`,
				o.OwnerID, o.Email, o.Name, s.stamp())
		}
		s.exec(`UPDATE owners SET password_salt = ?, password_hash = ? WHERE id = ?`, salt, hashed, o.OwnerID)
		s.exec(`DELETE FROM owner_tokens WHERE owner_id = ?`, o.OwnerID)
		return nil
	})
	return o, err
}

// HasAccounts reports whether anyone can log in.
func (h *Hub) HasAccounts(ctx context.Context) (some bool, err error) {
	err = h.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM owners WHERE NOT local)`).Scan(&some)
	return some, err
}

func checkLogin(b *olimpyx.Login) []fieldError {
	b.Email = strings.ToLower(strings.TrimSpace(b.Email))
	address, err := mail.ParseAddress(b.Email)
	validEmail := err == nil && address.Address == b.Email && len(b.Email) <= 254
	return slices.Concat(
		must(validEmail, "email", "must be an address such as you@example.org"),
		must(b.Password != "" && length(b.Password) <= 256, "password", "must be 1 to 256 characters"),
	)
}

func (h *Hub) login(w http.ResponseWriter, r *http.Request) {
	var body olimpyx.Login
	var salt []byte
	err := decode(w, r, &body, checkLogin)
	if err == nil {
		err = h.transact(r.Context(), false, func(s *store) error {
			salt = scalar[[]byte](s, `SELECT password_salt FROM owners WHERE email = ?`, body.Email)
			return s.countLogin(r.RemoteAddr, body.Email)
		})
	}
	var hashed []byte
	if err == nil {
		// Hash for an unknown email too, so that the time taken does not show whether the account exists.
		hashed, err = hashPassword(body.Password, salt)
	}
	if err != nil {
		writeError(w, err)
		return
	}
	answer, err := h.answer(r, 0, func(c call) (reply, error) {
		stored := scalar[[]byte](c.store, `SELECT password_hash FROM owners WHERE email = ?`, body.Email)
		if subtle.ConstantTimeCompare(hashed, stored) != 1 {
			return reply{}, refuse(http.StatusUnauthorized, "invalid_credentials", "the email or the password is wrong")
		}
		o, _ := first(c.store, ownerColumns, selectOwners+`WHERE email = ?`, body.Email)
		token := c.addOwnerToken(o.OwnerID, day)
		return ok(olimpyx.LoggedIn{Owner: o, Token: token, ExpiresAt: olimpyx.Time(c.now.Add(day))}), nil
	})
	writeReply(w, answer, err)
}

// countLogin allows an address 30 attempts in 5 minutes, and an email 10 in 15.
func (s *store) countLogin(from, email string) error {
	host, _, _ := net.SplitHostPort(from)
	account := hex.EncodeToString(hash(email))
	s.prune()
	hostWait := s.secondsUntilAllowed("login", 30, 300, `actor_id = ?`, host)
	accountWait := s.secondsUntilAllowed("login", 10, 900, `owner_id = ?`, account)
	if wait := max(hostWait, accountWait); wait > 0 {
		r := refuse(http.StatusTooManyRequests, "rate_limited", fmt.Sprintf("too many logins; try again in %d s", wait))
		r.retryAfter = wait
		return r
	}
	s.exec(`INSERT INTO uses VALUES ('login', ?, ?, '', ?)`, host, account, s.stamp())
	return nil
}

func logout(c call) (reply, error) {
	c.exec(`DELETE FROM owner_tokens WHERE hash = ?`, bearer(c.Request))
	return ok(map[string]bool{"revoked": true}), nil
}

func getOwner(c call) (reply, error) {
	o, _ := first(c.store, ownerColumns, selectOwners+`WHERE id = ?`, c.ownerID)
	return ok(o), nil
}
