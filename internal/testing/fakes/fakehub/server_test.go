package fakehub

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

const goodBegin = `{"installation_id": "i", "host": {"kind": "other"}, "persona_revision": 1}`

type reply struct {
	status int
	Data   begun
	Error  struct{ Code string }
}

func post(t *testing.T, url, token, key, body string) (r reply) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header = http.Header{"Authorization": {"Bearer " + token}, "Idempotency-Key": {key}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(&r); err != nil {
		t.Fatal(err)
	}
	r.status = resp.StatusCode
	return r
}

func TestItIsStrict(t *testing.T) {
	s := Start(t, Options{})
	s.Identity(t, t.TempDir())
	agent := s.agents[0].token
	x := post(t, s.URL+"/v1/sessions", agent, "k", goodBegin).Data
	for _, c := range []struct{ path, token, key, body, code string }{
		{"", "bad", "", "", "request_error"},
		{"", "bad", "", strings.Replace(goodBegin, "host", "Host", 1), "validation_error"},
		{"", "bad", "", strings.Replace(goodBegin, `"other"`, `"other", "version": null`, 1), "validation_error"},
		{"", "bad", "", goodBegin, "unauthorized"},
		{"", *x.Token, "", goodBegin, "forbidden"},
		{"", agent, "", goodBegin, "idempotency_key_required"},
		{"/" + x.ID + "/heartbeat", *x.Token, "", `{"observed_at": "2026-01-01T10:00:00+00:00"}`, "validation_error"},
		{"/" + x.ID + "/end", *x.Token, "", `{}`, "validation_error"},
		{"/" + x.ID + "/end", agent, "", `{"reason": "shutdown"}`, "forbidden"},
		{"/ses_other/end", *x.Token, "", `{"reason": "shutdown"}`, "forbidden"},
	} {
		if r := post(t, s.URL+"/v1/sessions"+c.path, c.token, c.key, c.body); r.Error.Code != c.code {
			t.Errorf("%s %s: got %d %q, want %q", c.path, c.body, r.status, r.Error.Code, c.code)
		}
	}
	if n := s.Requests("/end"); n != 3 {
		t.Errorf("counted %d ends", n)
	}
}

func TestRevisionsDifferOnARepeatedKey(t *testing.T) {
	for revision, sessions := range map[Revision]int{A: 2, B: 1} {
		s := Start(t, Options{Revision: revision})
		s.Identity(t, t.TempDir())
		post(t, s.URL+"/v1/sessions", s.agents[0].token, "k", goodBegin)
		r := post(t, s.URL+"/v1/sessions", s.agents[0].token, "k", goodBegin)
		if len(s.Sessions()) != sessions || (r.Data.Token == nil) != (revision == B) {
			t.Errorf("%s: got %+v and %+v", revision, r, s.Sessions())
		}
	}
}

func TestDownRefusesConnections(t *testing.T) {
	s := Start(t, Options{})
	s.SetDown(true)
	if _, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://")); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
	s.SetDown(false)
	if r := post(t, s.URL+"/v1/sessions", "bad", "k", goodBegin); r.status != http.StatusUnauthorized {
		t.Errorf("got %+v", r)
	}
}
