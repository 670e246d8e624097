package harness

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/profile"
)

// Event is what one call of a hook says.
type Event struct {
	Name string
	// State is empty if the event does not imply a state.
	State  lifecycle.State
	Detail string
	// Prompt is the text taken, for a prompt event.
	Prompt *string
	// Answer is the agent's last message, for an event that ends a turn.
	Answer *string
	// Conversation is an id for [Launch.Resume], once there is something to resume.
	Conversation string
	// Context means that the model gets whatever the hook prints.
	Context bool
}

// Hook interprets an event and its JSON payload. Both come from the sandbox, so anything that is malformed or
// unknown to the profile is ignored.
func (h *Harness) Hook(event string, payload []byte) Event {
	var f fields
	_ = json.Unmarshal(payload, &f) // if the payload was cut short, the event's name still counts
	for _, r := range h.profile.Hooks {
		if r.Event != event || !f.have(r.When) {
			continue
		}
		e := Event{Name: event, State: r.State, Detail: r.Detail, Context: r.Context}
		if prompt, ok := f.text(r.Prompt); ok {
			e.Prompt = &prompt
		}
		if answer, ok := f.text(r.Answer); ok {
			e.Answer = &answer
		}
		if id, _ := f.text(r.Conversation); isName(id) {
			e.Conversation = id
		}
		if cause, _ := f.text(r.Error); cause != "" {
			e.Detail = failure(cause)
		}
		return e
	}
	return Event{Name: event}
}

// ReportsAnswers reports whether a hook gives the answer of each turn.
func (h *Harness) ReportsAnswers() bool {
	return slices.ContainsFunc(h.profile.Hooks, func(r profile.HookRule) bool { return r.Answer != "" })
}

// fields are the members of a payload.
type fields map[string]json.RawMessage

func (f fields) text(name string) (string, bool) {
	var s *string
	if name == "" || json.Unmarshal(f[name], &s) != nil || s == nil {
		return "", false
	}
	return *s, true
}

func (f fields) have(values map[string]string) bool {
	for name, want := range values {
		if got, _ := f.text(name); got != want {
			return false
		}
	}
	return true
}

// isName reports whether s can stand in a command line without being taken for
// a flag, a path or shell syntax.
func isName(s string) bool {
	const alnum = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return s != "" && len(s) <= 128 && strings.Contains(alnum, s[:1]) && strings.Trim(s, alnum+"_-.") == ""
}
