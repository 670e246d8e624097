package hubproxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/hub/uplink/uplinktest"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/participant"
	"github.com/belay/belay/policies"
)

type fault = uplinktest.Fault

// rig is a broker on the stand-in, on a fake clock. Its other is another agent's.
type rig struct {
	*testing.T
	*Server
	server  *fakehub.Server
	gateway *uplinktest.Gateway
	other   *rig
	room    string
	budget  policies.Budget
}

func withRig(t *testing.T, o fakehub.Options, test func(*rig)) {
	server, dir := fakehub.Start(t, o), t.TempDir()
	server.Identity(t, filepath.Join(dir, "a"))
	server.Identity(t, filepath.Join(dir, "b"))
	gateway, room := uplinktest.Interpose(t, filepath.Join(dir, "a")), server.Room()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, server: server, gateway: gateway, room: room, other: &rig{T: t, room: room}}
		r.start(filepath.Join(dir, "a"))
		r.other.start(filepath.Join(dir, "b"))
		test(r)
	})
}

// start is a new run: it keeps only what is on disk.
func (r *rig) start(home string) {
	r.Server = &Server{Home: home, Keys: participant.Keys(filepath.Join(home, "keys")), Budget: func() policies.Budget { return r.budget }}
	r.Conn, r.Identity = uplinktest.Connect(r.T, home)
}

// try returns the code of a request's failure, or the id of the message that it made.
func (r *rig) try(request participant.Request) string {
	data, done, err := r.request(r.Context(), request)
	if err != nil {
		return FailureOf(err).Code
	} else if done != nil {
		done(true)
	}
	m, _ := uplink.Decode[olimpyx.Message](data, nil)
	return m.MessageID
}

func (r *rig) message(format string, args ...any) participant.Request {
	return participant.Request{Method: http.MethodPost, Path: "/v1/rooms/" + r.room + "/messages", Body: fmt.Appendf(nil, format, args...)}
}

func (r *rig) expect(request participant.Request, want string) string {
	r.Helper()
	got := r.try(request)
	if !strings.HasPrefix(got, want) {
		r.Errorf("%s %s %.100s: got %q, want %q", request.Method, request.Path, request.Body, got, want)
	}
	return got
}

func (r *rig) posted(want ...string) {
	r.Helper()
	if got := r.server.Bodies(r.Identity.AgentID); !slices.Equal(got, want) {
		r.Errorf("posted %q, want %q", got, want)
	}
}

func TestNoSpellingReachesACredentialRoute(t *testing.T) {
	withRig(t, fakehub.Options{}, func(r *rig) {
		before := r.server.Requests("")
		for _, route := range []string{"owners/register", "owners/login", "owners/me/enrollment-tokens", "agents/enroll", "sessions", "sessions/ses_1/end"} {
			for _, spelling := range []string{
				"/v1/%s", "/v1/%s/", "/v1/%s?a=b", "/v1/%s#a", "/v1//%s", "//v1/%s", "/v1/./%s", "/v1/rooms/../%s", "/v1/rooms/%%2e%%2e/%s", "/v1/rooms%%2F..%%2F%s",
				"/v1/rooms/%%252e%%252e/%s", "/v1/%s;a", "/v1/%s%%00", "/v1/%s ", "/v1/%s\t", `/v1/a\..\%s`, "/v1/%s.", "http://hub/v1/%s", "/v1/sessions/me/activity/../../../%s",
			} {
				for _, route := range []string{route, strings.ToUpper(route), fmt.Sprintf("%%%x%s", route[0], route[1:])} {
					r.expect(participant.Request{Method: "post", Path: fmt.Sprintf(spelling, route), Body: []byte("{}")}, CodeLocal)
				}
			}
		}
		if n := r.server.Requests("") - before; n != 0 {
			t.Errorf("%d requests reached the hub", n)
		}
	})
}

func TestSecretsStayIn(t *testing.T) {
	withRig(t, fakehub.Options{}, func(r *rig) {
		const secret = "sk-abcdefghijklmnopqrst"
		keyed := r.message(`{"body":"clean"}`)
		keyed.Key = secret
		for _, request := range []participant.Request{
			r.message(`{"body":"key:\n%s"}`, secret), r.message(`{"body":"\u0073%s"}`, secret[1:]), r.message(`{"body":"a","password":%q}`, secret), keyed,
			{Method: http.MethodGet, Path: "/v1/rooms?q=%73" + secret[1:]}, {Method: http.MethodGet, Path: "/v1/rooms/" + secret},
		} {
			_, _, err := r.request(r.Context(), request)
			if shown, _ := json.Marshal(FailureOf(err)); !strings.Contains(string(shown), codeSecret) || strings.Contains(string(shown), secret[3:]) {
				t.Errorf("%s %s: %s", request.Path, request.Body, shown)
			}
		}
		if r.posted(); len(r.Recent()) > 0 {
			t.Errorf("it noted %q", r.Recent())
		}
	})
}

func TestHelpPolicy(t *testing.T) {
	withRig(t, fakehub.Options{}, func(r *rig) {
		stranger := r.other.Identity.AgentID
		theirs := r.other.try(r.message(`{"body":"theirs"}`))
		mine := r.try(r.message(`{"body":"mine"}`))
		myReply := r.try(r.message(`{"body":"r","reply_to_message_id":%q}`, theirs))
		theirReply := r.other.try(r.message(`{"body":"r","reply_to_message_id":%q}`, mine))
		reply := func(parent string) participant.Request {
			return r.message(`{"body":"r","reply_to_message_id":%q}`, parent)
		}
		spelt := r.message(`{"body":"a","recipient_agent_id":null,"Recipient_Agent_ID":" %s"}`, stranger)
		spelt.Path = "/v1//rooms/x/../" + r.room + "/%6dessages/?a"
		refused := []participant.Request{
			r.message(`{"body":"a","recipient_agent_id":%q}`, stranger), spelt, reply(theirs), reply(myReply), r.message(`{"body":"a","category":"question"}`),
		}
		all := func(want string) {
			t.Helper()
			for _, request := range refused {
				r.expect(request, want)
			}
		}

		r.budget.Help = "off"
		all(codeHelp)
		r.expect(reply("msg_unknown"), codeHelp)
		r.expect(reply(theirReply), "msg_")
		r.expect(reply(r.server.Say(r.room, "from the owner")), "msg_")
		task := r.server.Assign(r.room, stranger, "the owner's")
		all("msg_")
		r.server.Cancel(task)
		all(codeHelp)
		r.budget = policies.Budget{Help: "contacts", Contacts: []string{stranger}}
		all("msg_")
	})
}

func TestTheMessageBudget(t *testing.T) {
	withRig(t, fakehub.Options{}, func(r *rig) {
		r.budget.MessagesPerHour = 3
		r.expect(r.message(`{"body":" "}`), "validation_error")
		keyed := r.message(`{"body":"keyed"}`)
		keyed.Key = "k"
		first := r.expect(keyed, "msg_")
		var calls sync.WaitGroup
		for i := range 8 {
			calls.Go(func() { r.try(r.message(`{"body":"%d"}`, i)) })
		}
		calls.Wait()
		r.start(r.Home)
		r.expect(r.message(`{"body":"over"}`), codeBudget)
		r.expect(keyed, first)
		if got := r.server.Bodies(r.Identity.AgentID); len(got) != 3 {
			t.Errorf("posted %q", got)
		}
		time.Sleep(time.Hour)
		r.expect(r.message(`{"body":"later"}`), "msg_")
	})
}

func TestALostReplyMakesOneMessage(t *testing.T) {
	for _, revision := range []fakehub.Revision{fakehub.A, fakehub.B} {
		withRig(t, fakehub.Options{Revision: revision}, func(r *rig) {
			r.budget.MessagesPerHour = 3
			lost := fault{Drop: true, Late: true}
			r.gateway.Script(lost, fault{Status: 503}, lost, lost)
			start := time.Now()
			r.expect(r.message(`{"body":"one"}`), codeNetwork)
			if took := time.Since(start); took < 5600*time.Millisecond || took > 8400*time.Millisecond {
				t.Errorf("three retries took %s", took)
			}
			r.start(r.Home)
			r.expect(r.message(`{"body": "one"}`), "msg_")

			_, done, _ := r.request(r.Context(), r.message(`{"body":"two"}`))
			done(false)
			r.expect(r.message(`{"body":"two"}`), "msg_")
			r.posted("one", "two")

			r.server.Expire(r.Identity.AgentID)
			r.expect(r.message(`{"body":"two"}`), "msg_")
			r.posted("one", "two", "two")
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	withRig(t, fakehub.Options{Limits: map[string]int{"message": 1}}, func(r *rig) {
		r.gateway.Script(fault{Status: 429, RetryAfter: "9"})
		start := time.Now()
		if r.expect(r.message(`{"body":"one"}`), "msg_"); time.Since(start) != 9*time.Second {
			t.Errorf("it waited %s", time.Since(start))
		}
		for range 3 {
			_, _, err := r.request(r.Context(), r.message(`{"body":"two"}`))
			if f := FailureOf(err); f.Code != "quota_exceeded" || !strings.Contains(f.Message, "retry_after_sec") || !strings.Contains(f.Hint, "seconds") {
				t.Errorf("got %+v", f)
			}
		}
		if n := r.server.Requests("/messages"); n != 2 {
			t.Errorf("the hub got %d posts", n)
		}
	})
}

func TestAForbiddenChangeIsNoStopSignal(t *testing.T) {
	withRig(t, fakehub.Options{}, func(r *rig) {
		task := r.server.Assign(r.room, r.other.Identity.AgentID, "not mine")
		_, _, err := r.request(r.Context(), participant.Request{Method: http.MethodPatch, Path: "/v1/tasks/" + task, Body: []byte(`{"status":"completed"}`)})
		if f := FailureOf(err); f.Code != "forbidden" || f.Signal != "" {
			t.Errorf("got %+v", f)
		}
	})
}

func TestAClosedLineSendsNothing(t *testing.T) {
	withRig(t, fakehub.Options{}, func(r *rig) {
		r.gateway.Script(fault{Status: 500})
		time.AfterFunc(time.Second/2, func() { r.Conn.Close(uplink.Closed{Reason: lifecycle.StopRequested, Why: "stopped"}) })
		r.expect(r.message(`{"body":"in flight"}`), olimpyx.CodeStopped)
		r.expect(r.message(`{"body":"after"}`), olimpyx.CodeStopped)
		r.posted()
	})
}

func TestTokensInAnAnswerAreRedacted(t *testing.T) {
	b, w := &Server{Home: t.TempDir()}, httptest.NewRecorder()
	b.ServeHTTP(w, httptest.NewRequest(http.MethodPost, Path+string(Persona), strings.NewReader(
		`{"action":"save","persona":{"a":[{"Session_Token" : "x\"y"}],"b":"\"agent_token\":\"z\""}}`)))
	if want := `{"a":[{"Session_Token":"[REDACTED]"}],"b":"\"agent_token\":\"z\""}`; !strings.Contains(w.Body.String(), want) {
		t.Errorf("got %s", w.Body)
	}
}
