package participant_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/participant"
)

// script gives the answers to routes, by the last element of their paths.
type script map[string]http.HandlerFunc

func scripted(answers script) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch route := path.Base(r.URL.Path); {
		case answers[route] != nil:
			answers[route](w, r)
		case route == "events":
			answer(200, `{"data": []}`)(w, r)
		default:
			answer(200, `{"data": {"session_id": "ses_1", "session_token": "`+someToken+`"}}`)(w, r)
		}
	}
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/moved")
		if status == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "41")
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func refusal(status int, code string) http.HandlerFunc {
	return answer(status, fmt.Sprintf(`{"error": {"code": %q, "message": "m", "details": {"limit": 1}}}`, code))
}

func TestAnswersAreSorted(t *testing.T) {
	const ended, pending = participant.Ended, participant.Pending
	for _, c := range []struct {
		name               string
		answer             http.HandlerFunc
		onBegin, onSession participant.Signal
		temporary, mayOpen bool
		end                participant.State
	}{
		{"stopped at any status", refusal(409, "session_stopped"), participant.StopRequested, participant.StopRequested, false, false, ended},
		{"superseded", refusal(401, "session_superseded"), participant.Superseded, participant.Superseded, false, false, ended},
		{"revoked", refusal(401, "agent_revoked"), participant.AgentRevoked, participant.AgentRevoked, false, false, ended},
		{"restricted", refusal(403, "restricted"), participant.Restricted, participant.Restricted, false, false, ended},
		{"restricted as 401", refusal(401, "restricted"), participant.Unauthorized, participant.Expired, false, false, ended},
		{"unknown token", refusal(401, "unauthorized"), participant.Unauthorized, participant.Expired, false, false, ended},
		{"forbidden", refusal(403, "forbidden"), participant.Unauthorized, participant.Unauthorized, false, false, pending},
		{"gateway 401", answer(401, "<html>"), participant.Unauthorized, participant.Expired, false, false, pending},
		{"gateway 403", answer(403, "<html>"), participant.Unauthorized, "", false, false, pending},
		{"gateway 502", answer(502, "<html>"), "", "", true, true, pending},
		{"quota", refusal(429, "quota_exceeded"), "", "", true, false, pending},
		{"unknown route", answer(404, `{"error": "Not Found"}`), "", "", false, false, pending},
		{"redirect", answer(307, ""), "", "", false, false, pending},
		{"portal", answer(200, "<html>"), "", "", false, true, pending},
		{"no data", answer(200, "{}"), "", "", false, true, pending},
		{"huge", answer(200, `{"data": {"session_id": "ses_1"}}`+strings.Repeat(" ", 4<<20)), "", "", false, true, pending},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := onMock(t, scripted(script{"sessions": c.answer}))
			err := f.beginFails(c.onBegin)
			wantClear(t, err, "the hub at http://127.0.0.1")
			f.wantRecord(c.mayOpen)

			f = onMock(t, scripted(script{"heartbeat": c.answer, "end": c.answer}))
			s := f.begin()
			beatErr := s.Heartbeat(t.Context())
			if beatErr == nil || participant.SignalOf(beatErr) != c.onSession {
				t.Errorf("Heartbeat: %v, want a failure with %q", beatErr, c.onSession)
			}
			if participant.Temporary(err) != c.temporary || participant.Temporary(beatErr) != c.temporary {
				t.Errorf("Temporary is not %v", c.temporary)
			}
			signal := c.onSession
			if c.end == pending || signal == participant.Expired {
				signal = ""
			}
			f.wantOutcome(s.End(t.Context(), participant.AgentEnded), c.end, signal)
		})
	}
}

func TestRetryAfter(t *testing.T) {
	f := onMock(t, refusal(429, "quota_exceeded"))
	if got := participant.RetryAfter(f.beginFails("")); got != 41*time.Second {
		t.Errorf("RetryAfter is %v", got)
	}
}

func TestServerTextIsTamed(t *testing.T) {
	message := `bad\n\u001b[2J\u202e ` + someToken + strings.Repeat(" é", 5000)
	f := onMock(t, answer(500, `{"error": {"code": "x\r", "message": "`+message+`"}}`))
	wantClear(t, f.beginFails(""), "bad  [2J  [redacted]")

	f = onMock(t, func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, someToken+"\r\n")
			_ = conn.Close()
		}
	})
	wantClear(t, f.beginFails(""), "no answer")
}

func TestNullTokenIsAFailure(t *testing.T) {
	f := onMock(t, answer(200, `{"data": {"session_id": "ses_1", "session_token": null, "session_token_status": "already_issued"}}`))
	if err := f.beginFails(""); !strings.Contains(err.Error(), "no token") {
		t.Error(err)
	}
	f.wantRecord(true)
}

func TestCancelledBeginEndsItsSession(t *testing.T) {
	f := onStandin(t, fakehub.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f.hook(func(r *http.Request, _ bool) {
		if r.Method == http.MethodGet {
			cancel()
			<-r.Context().Done()
		}
	})
	if _, err := participant.Begin(ctx, f.id, f.Options); !errors.Is(err, context.Canceled) || participant.Temporary(err) {
		t.Errorf("Begin: %v", err)
	}
	f.wantSessions("host_ended")
	f.wantRecord(false)
}

func TestProxyIsHonoured(t *testing.T) {
	// Loopback is never proxied, so the hub has a name that only the proxy answers for.
	f := onMock(t, func(w http.ResponseWriter, r *http.Request) { refusal(503, "proxy_for_"+r.Host)(w, r) })
	f.writeHome(configFor("http://hub.invalid"), someToken)
	out, err := f.child("HTTP_PROXY=" + f.id.ServerURL).Output()
	if err != nil || !strings.Contains(string(out), "proxy_for_hub.invalid") {
		t.Errorf("got %q, %v", out, err)
	}
}
