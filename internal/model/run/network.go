package run

import (
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/belay/belay/policies"
)

// NameNotAllowed is the Why of a Refusal that is a DNS query. Its Target and its Rule have no port.
const NameNotAllowed = "its name is not on the allow-list, so it did not resolve; add :PORT unless it needs 80 or 443"

// SplitRule returns the host of a network rule, and a port that the rule covers.
func SplitRule(rule string) (host string, port uint16) {
	host, portText, err := net.SplitHostPort(rule)
	if err != nil {
		return rule, 443
	}
	number, _ := strconv.ParseUint(portText, 10, 16)
	return host, uint16(number)
}

// Allowed says that the operator has let the agent reach a host.
type Allowed struct {
	Rule policies.Rule `json:"rule"`
	// File is the policy file that the rule was added to, if any.
	File string `json:"file,omitempty"`
	// InPolicy means that the rule has become part of the run's policy, and so lasts only while that file has it.
	InPolicy bool `json:"in_policy,omitempty"`
}

func (Allowed) kind() string { return "allowed" }

func (e Allowed) apply(f *Facts, _ time.Time) error {
	others := slices.DeleteFunc(slices.Clone(f.Allowed), func(r policies.Rule) bool { return r == e.Rule })
	f.Allowed = others
	if !e.InPolicy {
		f.Allowed = append(others, e.Rule)
	}
	return nil
}

// Asked says that a refused connection waits for the operator's answer.
type Asked struct {
	Refusal
	// Until is when it will be refused, if no answer has come.
	Until time.Time `json:"until"`
}

func (Asked) kind() string { return "asked" }

func (e Asked) apply(f *Facts, _ time.Time) error {
	f.Asking = append(slices.Clip(f.Asking), e)
	return nil
}

// An Answer is how a question about a connection ended.
type Answer string

// The answers. The connection is refused after all but the first.
const (
	AnswerAllowed    Answer = "allowed"
	AnswerRefused    Answer = "refused"
	AnswerLate       Answer = "timed_out"
	AnswerUnattended Answer = "unattended"
)

// Answered ends the Asked with the same rule.
type Answered struct {
	Rule   string `json:"rule"`
	Answer Answer `json:"answer"`
}

func (Answered) kind() string { return "answered" }

func (e Answered) apply(f *Facts, _ time.Time) error {
	f.Asking = slices.DeleteFunc(slices.Clone(f.Asking), func(q Asked) bool { return q.Rule == e.Rule })
	return nil
}
