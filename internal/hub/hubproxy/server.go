package hubproxy

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/hub/inbox"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/participant"
	"github.com/belay/belay/policies"
)

const (
	// maxCall leaves room for a body at the hub's limit.
	maxCall = 1 << 20
	// takeTimeout is how long a caller may take to print an answer.
	takeTimeout = 30 * time.Second
	// sessionTimeout is how long status waits for a session that is being replaced.
	sessionTimeout = 5 * time.Second
	maxListen      = time.Hour
	keptCalls      = 10
)

// A Server serves one run. Set its exported fields before the first call.
type Server struct {
	Name     string
	Identity participant.Identity
	// Home is the identity's participant home, which holds its ledger and its persona.
	Home  string
	Keys  participant.Keys
	Conn  *uplink.Conn
	Inbox *inbox.Inbox
	// Budget returns the current budget.
	Budget func() policies.Budget
	// Memory is the agent's client of the memory store. MemoryPolicy returns the current policy for it.
	Memory       memory.Client
	MemoryPolicy func() policies.Memory
	// Supervisor makes a call as the agent.
	Supervisor func(context.Context, api.Relayed) (json.RawMessage, error)
	// Count, if set, is given "" for each message posted, and the code of each call that the policy refused.
	Count func(refusal string)

	mu       sync.Mutex
	receipts map[string]func(taken bool)
	recent   []string
}

// A settle function is called once it is known whether the caller received an answer.
type settle = func(taken bool)

// ServeHTTP serves the calls under Path. Whoever mounts it checks the caller.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, done, err := s.dispatch(w, r)
	var a answer
	if err == nil {
		a.Data, err = plainjson.Marshal(data)
	}
	a.Data = tokenField().ReplaceAll(a.Data, []byte(`$1"[REDACTED]"`))
	if err != nil {
		a.Failure = FailureOf(err)
		if code := a.Failure.Code; s.Count != nil && (code == codeSecret || code == codeBudget || code == codeHelp) {
			s.Count(code)
		}
	}
	settled := make(chan struct{})
	if done != nil {
		a.Receipt = rand.Text()
		s.expect(a.Receipt, func(taken bool) {
			done(taken)
			close(settled)
		})
		defer s.settle(a.Receipt, false)
	}
	line, _ := plainjson.Marshal(a) // this cannot fail, since a.Data is valid JSON
	out := http.NewResponseController(w)
	_ = out.SetWriteDeadline(time.Now().Add(takeTimeout))
	if _, err := w.Write(line); err != nil {
		return
	}
	if err := out.Flush(); err != nil || done == nil {
		return
	}
	select {
	case <-settled:
	case <-r.Context().Done():
	case <-time.After(takeTimeout):
	}
}

var tokenField = lazy.Regexp(`(?i)("(?:access|agent|session|enrollment)_token":)(?:"(?:[^"\\]|\\.)*"|null)`)

func (s *Server) dispatch(w http.ResponseWriter, r *http.Request) (any, settle, error) {
	params, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCall))
	if err != nil {
		return nil, nil, errTooLarge
	}
	ctx := r.Context()
	switch strings.TrimPrefix(r.URL.Path, Path) {
	case string(Request):
		return serve(ctx, params, s.request)
	case string(Listen):
		return serve(ctx, params, s.listen)
	case string(Describe):
		return serve(ctx, params, s.describe)
	case string(Persona):
		return serve(ctx, params, s.persona)
	case string(useMemory):
		return serve(ctx, params, s.memory)
	case string(relay):
		return serve(ctx, params, s.relay)
	case string(taken):
		return serve(ctx, params, func(_ context.Context, receipt string) (struct{}, settle, error) {
			s.settle(receipt, true)
			return struct{}{}, nil, nil
		})
	}
	return nil, nil, errors.New("the keeper has no such call")
}

// A handler serves one method. If it returns a settle function, the caller must confirm the answer.
type handler[P, R any] = func(context.Context, P) (R, settle, error)

func serve[P, R any](ctx context.Context, raw []byte, handle handler[P, R]) (any, settle, error) {
	var params P
	if json.Unmarshal(raw, &params) != nil {
		return nil, nil, errors.New("the keeper cannot read the call")
	}
	return handle(ctx, params)
}

func (s *Server) expect(receipt string, done settle) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.receipts == nil {
		s.receipts = map[string]settle{}
	}
	s.receipts[receipt] = done
}

func (s *Server) settle(receipt string, taken bool) {
	s.mu.Lock()
	done := s.receipts[receipt]
	delete(s.receipts, receipt)
	s.mu.Unlock()
	if done != nil {
		done(taken)
	}
}

func (s *Server) listen(ctx context.Context, p ListenParams) (Heard, settle, error) {
	s.recordCall("listen")
	batch, err := s.Inbox.Listen(ctx, p.After, min(p.Wait, maxListen))
	return Heard{batch.Events, batch.Cursor}, batch.Settle, err
}

func (s *Server) describe(ctx context.Context, _ struct{}) (Self, settle, error) {
	self := Self{
		Name:        s.Name,
		AgentID:     s.Identity.AgentID,
		Server:      s.Identity.ServerURL,
		InboxCursor: s.Inbox.Cursor(),
		Budget:      s.Budget(),
	}
	self.Budget.Contacts = append([]string{}, self.Budget.Contacts...) // never null
	if s.Identity.Embedded() {
		self.Server = "embedded"
	}
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	session, err := s.Conn.Session(ctx)
	if err == nil {
		self.SessionID = session.ID
	} else if !errors.Is(err, uplink.ErrNoSession) {
		return self, nil, err
	}
	return self, nil, nil
}

func (s *Server) recordCall(call string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent = append(s.recent[max(0, len(s.recent)-keptCalls+1):], call)
}

// Recent returns the agent's last calls, oldest first, with no query or body.
func (s *Server) Recent() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]string(nil), s.recent...)
}
