package owner

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/store/statedir"
)

var account = olimpyx.Login{Email: "owner@example.org", Password: "a long pass phrase"}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A server is belay's hub behind a front that takes its extensions away, and adds
// the quirks of one revision of the real server.
type server struct {
	*httptest.Server
	hub      *hubserver.Hub
	revision string
	dir      statedir.Dir
	home     Home

	mu sync.Mutex
	// lose counts, by the end of their paths, the writes to come whose answers get lost.
	lose     map[string]int
	requests int
}

var realLimits = map[string]string{
	"OLIMPYX_CAP_AGENTS_PER_OWNER":            "10",
	"OLIMPYX_CAP_ENROLLMENT_TOKENS_PER_OWNER": "5",
	"OLIMPYX_CAP_OPEN_TASKS_PER_ASSIGNEE":     "20",
	"OLIMPYX_LIMIT_ROOM_CREATE_OWNER":         "10",
	"OLIMPYX_LIMIT_TASK_CREATE_OWNER":         "50",
	"OLIMPYX_LIMIT_MESSAGE_OWNER":             "200",
}

func newServer(t *testing.T, revision string) *server {
	root := t.TempDir()
	h, err := hubserver.Open(filepath.Join(root, "hub.db"))
	check(t, err)
	check(t, h.SetLimits(func(name string) string { return realLimits[name] }))
	s := &server{hub: h, revision: revision, dir: statedir.Dir(filepath.Join(root, "state")), home: Home(filepath.Join(root, "owner")), lose: map[string]int{}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(func() { s.Close(); check(t, h.Close()) })
	return s
}

// client is an owner who needed no login, which is slow on purpose.
func (s *server) client(t *testing.T) *Client {
	c, err := anonymous(s.URL, s.home)
	check(t, err)
	c.token, err = s.hub.OwnerToken(t.Context())
	check(t, err)
	return c
}

func (s *server) loseAnswers(suffix string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lose[suffix] = n
}

var (
	extension = regexp.MustCompile(`/belay/|/general\b`)
	handle    = regexp.MustCompile(`"handle":"[^"]*",`)
)

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case extension.MatchString(r.URL.Path):
		http.Error(w, `{"error": "Not Found"}`, http.StatusNotFound)
		return
	case len(body) == 0 && r.Header.Get("Content-Type") != "" || bytes.Contains(body, []byte(":null")):
		http.Error(w, `{"error": {"code": "request_error"}}`, http.StatusBadRequest)
		return
	case s.revision == "A" && strings.HasSuffix(r.URL.Path, "/messages"):
		// Either cursor goes on in the list's one direction.
		from, to := "after_cursor", "before_cursor"
		if r.URL.Query().Has("thread_id") {
			from, to = to, from
		}
		r.URL.RawQuery = strings.ReplaceAll(r.URL.RawQuery, from, to)
	}
	answer := httptest.NewRecorder()
	s.hub.ServeHTTP(answer, r)
	if s.revision == "A" && strings.Contains(answer.Body.String(), "already_issued") {
		http.Error(w, `{"error": {"code": "invalid_enrollment_token"}}`, http.StatusUnauthorized)
		return
	}
	if last := filepath.Base(r.URL.Path); r.Method == http.MethodPost && s.lose[last] > 0 {
		s.lose[last]--
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Retry-After", answer.Header().Get("Retry-After"))
	w.WriteHeader(answer.Code)
	reply := handle.ReplaceAll(answer.Body.Bytes(), nil)
	if r.URL.Path == "/v1/owners/me/agents" {
		reply = oldestHundred(reply)
	}
	_, _ = w.Write(reply)
}

// oldestHundred cuts a list short, and names no next page.
func oldestHundred(reply []byte) []byte {
	var list olimpyx.Reply[[]json.RawMessage]
	if json.Unmarshal(reply, &list) == nil && len(list.Data) > 100 {
		list.Data = list.Data[:100]
		reply, _ = json.Marshal(list)
	}
	return reply
}

func inBothRevisions(t *testing.T, test func(*testing.T, *server, *Client)) {
	t.Parallel()
	for _, revision := range []string{"A", "B"} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			s := newServer(t, revision)
			test(t, s, s.client(t))
		})
	}
}
