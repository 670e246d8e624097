package hubproxy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/hub/hubbudget"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
	"github.com/belay/belay/policies"
)

var postPath = lazy.Regexp(`(?i)^/v1/rooms/([^/]+)/messages$`)

// request is the only way from an agent to its hub.
func (s *Server) request(ctx context.Context, r participant.Request) (data json.RawMessage, done settle, err error) {
	r, route, err := checkRequest(r)
	if err != nil {
		return nil, nil, err
	}
	s.recordCall(r.Method + " " + route)
	if !r.Writes() {
		data, err = s.Conn.Do(ctx, r)
		return data, nil, err
	}
	if err := s.mayWrite(route); err != nil {
		return nil, nil, err
	}
	send := s.Conn.Do
	if room := postPath().FindStringSubmatch(route); room != nil {
		r.Body, err = s.admit(ctx, room[1], r.Body)
		if err != nil {
			return nil, nil, err
		}
		send = s.post
	}
	if r.Key != "" {
		data, err = send(ctx, r)
		return data, nil, err
	}
	r.Key, err = s.Keys.For(r)
	if err != nil {
		return nil, nil, err
	}
	data, err = send(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	// Keep the key until the agent has the reply, so that a repeat after a lost reply writes only once.
	return data, func(taken bool) {
		if !taken {
			return
		}
		if err := s.Keys.Settle(r); err != nil {
			slog.Warn("cannot settle a request's idempotency key", "err", err)
		}
	}, nil
}

// admit applies the help policy to a message. It returns the body encoded again, with only the
// known fields and each of them once, so that a hub cannot read it differently from the check.
func (s *Server) admit(ctx context.Context, room string, body json.RawMessage) (json.RawMessage, error) {
	var m olimpyx.NewMessage
	if json.Unmarshal(body, &m) != nil {
		return nil, errors.New(`a message is a JSON object of text fields, such as {"body": "hello"}`)
	}
	m.Recipient, m.ReplyTo = strings.TrimSpace(m.Recipient), strings.TrimSpace(m.ReplyTo)
	budget := s.Budget()
	p := policies.Post{Recipient: m.Recipient, Reply: m.ReplyTo != "", Forum: m.Category != ""}
	// Each step looks up more about the post, and is taken only while the policy still refuses it.
	var lookup error
	if budget.CheckHelp(p) != nil && s.Identity.Embedded() {
		budget.Contacts = slices.Clone(budget.Contacts)
		for i, contact := range budget.Contacts {
			budget.Contacts[i] = s.idOf(ctx, contact)
		}
		m.Recipient = s.idOf(ctx, m.Recipient)
		p.Recipient = m.Recipient
	}
	if budget.CheckHelp(p) != nil {
		p.OwnTaskRoom, lookup = s.ownTaskRoom(ctx, room)
	}
	if budget.CheckHelp(p) != nil && p.Reply && !uplink.Transient(lookup) {
		p.ThreadAuthor, lookup = s.threadAuthor(ctx, m.ReplyTo)
		p.OwnThread = s.isOwn(p.ThreadAuthor)
	}
	switch refusal := budget.CheckHelp(p); {
	case refusal == nil:
		return plainjson.Marshal(m)
	case uplink.Transient(lookup) || errors.As(lookup, new(uplink.Closed)):
		return nil, lookup
	default:
		return nil, &Failure{Code: codeHelp, Message: refusal.Error(), Hint: "only the agent's owner can change its budget"}
	}
}

// idOf turns an agent's name into its id. The embedded hub accepts either.
func (s *Server) idOf(ctx context.Context, name string) string {
	if name == "" || strings.HasPrefix(name, "agt_") || strings.HasPrefix(name, "own_") {
		return name
	}
	profile, _ := uplink.Get[olimpyx.Profile](ctx, s.Conn, "/v1/agents/"+url.PathEscape(name))
	return cmp.Or(profile.AgentID, name)
}

// isOwn reports whether an actor is the agent or its owner.
func (s *Server) isOwn(id string) bool {
	return id != "" && (id == s.Identity.AgentID || id == s.Identity.OwnerID)
}

func (s *Server) ownTaskRoom(ctx context.Context, room string) (bool, error) {
	tasks, err := uplink.Get[[]olimpyx.Task](ctx, s.Conn, "/v1/rooms/"+room+"/tasks?limit=100")
	return slices.ContainsFunc(tasks, func(t olimpyx.Task) bool {
		open := slices.Contains([]string{"proposed", "accepted", "in_progress"}, t.Status)
		return open && (t.Assignee == s.Identity.AgentID || s.isOwn(t.Creator.ID))
	}), err
}

func (s *Server) threadAuthor(ctx context.Context, parent string) (string, error) {
	m, err := uplink.Get[olimpyx.Message](ctx, s.Conn, "/v1/messages/"+url.PathEscape(parent))
	if err == nil && m.Root != nil {
		m, err = uplink.Get[olimpyx.Message](ctx, s.Conn, "/v1/messages/"+url.PathEscape(*m.Root))
	}
	return cmp.Or(m.Sender.ID, m.SenderID), err
}

// post counts a message before it sends it, so that neither a crash nor many
// concurrent calls can overrun the budget.
func (s *Server) post(ctx context.Context, r participant.Request) (json.RawMessage, error) {
	ledger := hubbudget.Ledger(s.Home)
	id := fmt.Sprintf("%.12x", sha256.Sum256([]byte(r.Key+r.Fingerprint())))
	counted, err := ledger.Send(id, s.Budget().MessagesPerHour)
	if err != nil {
		return nil, err
	}
	data, err := s.Conn.Do(ctx, r)
	if err == nil && s.Count != nil {
		s.Count("")
	}
	switch {
	case err == nil && !counted:
		_, _ = ledger.Send(id, 0) // the call that counted it may have taken it back since
	case err != nil && counted && !errors.As(err, new(uplink.Unsure)):
		_ = ledger.Unsend(id) // if this fails, the message stays counted
	}
	return data, err
}
