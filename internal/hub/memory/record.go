package memory

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/sqltx"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/policies"
)

// Operator is used in place of an agent's name to mean the operator. No agent can have this name.
const Operator = "(operator)"

// The scopes. All is only for reading.
const (
	Personal = "personal"
	Shared   = "shared"
	Global   = "global"
	All      = "all"
)

// The kinds that reach a briefing.
const (
	Rule     = "rule"
	Decision = "decision"
)

// Kinds lists the kinds that a Fact can have.
var Kinds = []string{
	Rule, Decision, "status", "procedure", "prospective", "opinion", "correction", "episodic", "semantic",
}

// MaxText is the longest text, in characters.
const MaxText = 2000

const (
	maxTags    = 10
	maxLabel   = 50 // characters in a tag or a project
	maxReaders = 100
	maxKey     = 128 // bytes
)

// A Fact is the part of a record that a correction can change.
type Fact struct {
	Text       string    `json:"text"`
	Kind       string    `json:"kind"`
	Tags       []string  `json:"tags"`
	Project    string    `json:"project,omitempty"`
	Importance int       `json:"importance"`
	About      time.Time `json:"about"`
}

// A Record is one memory.
type Record struct {
	ID string `json:"id"`
	Fact
	Scope string `json:"scope"`
	// Owner is whose memory it is, and With who else may read a shared one.
	Owner  string   `json:"owner"`
	With   []string `json:"with,omitempty"`
	Author string   `json:"author"`
	// Confirmed is false for what an agent wrote for others, until an operator confirms it.
	Confirmed bool      `json:"confirmed"`
	Version   int       `json:"version"`
	CreatedAt time.Time `json:"created_at"`
	Replaces  string    `json:"replaces,omitempty"`
	// Retired is nil while the record is active.
	Retired *Retirement `json:"retired,omitempty"`
	Olimpyx *Olimpyx    `json:"olimpyx,omitempty"`
}

// A Retirement says who took a record out of use.
type Retirement struct {
	By string `json:"by"`
	// Successor is the id of the record or summary that replaced it.
	Successor string `json:"successor,omitempty"`
}

// Fields is a Fact as the user types it. A field that is left out keeps its default, or its old value.
type Fields struct {
	Text       string   `json:"text,omitempty"`
	Kind       string   `json:"kind,omitempty"`
	Tags       []string `json:"tags,omitempty"`
	Project    string   `json:"project,omitempty"`
	Importance *int     `json:"importance,omitempty"`
	// About is a date, a time, or how long ago.
	About string `json:"about,omitempty"`
}

// applyTo returns fact with the given fields replaced, and checks the result.
func (f Fields) applyTo(fact Fact, now time.Time) (_ Fact, err error) {
	fact.Text = cmp.Or(strings.TrimSpace(strings.ReplaceAll(f.Text, "\r\n", "\n")), fact.Text)
	fact.Kind = cmp.Or(word(f.Kind), fact.Kind)
	fact.Project = cmp.Or(strings.TrimSpace(f.Project), fact.Project)
	fact.Importance = *cmp.Or(f.Importance, &fact.Importance)
	if f.Tags != nil {
		fact.Tags = list(f.Tags, word)
	}
	if f.About != "" {
		fact.About, _, err = parseTime(f.About, now)
	}
	switch length := utf8.RuneCountInString(fact.Text); {
	case length == 0:
		return fact, errors.New("the text is empty")
	case length > MaxText:
		return fact, hint.With(fmt.Errorf("the text has %d characters, and the limit is %d", length, MaxText),
			"keep one fact in each memory")
	case fact.Importance < 1 || fact.Importance > 10:
		return fact, errors.New("importance is from 1 to 10")
	case len(fact.Tags) > maxTags || slices.ContainsFunc(fact.Tags, badLabel) || badLabel(fact.Project):
		return fact, fmt.Errorf("a memory has at most %d tags, and a tag or a project is one line of at most %d characters",
			maxTags, maxLabel)
	}
	return fact, cmp.Or(checkKinds(fact.Kind), err)
}

func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

func badLabel(s string) bool {
	return utf8.RuneCountInString(s) > maxLabel || strings.ContainsFunc(s, unicode.IsControl)
}

// list cleans and sorts items, drops blanks and repeats, and is never nil.
func list(items []string, clean func(string) string) []string {
	all := []string{}
	for _, item := range items {
		item = clean(item)
		if item != "" {
			all = append(all, item)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func checkKinds(kinds ...string) error {
	for _, kind := range kinds {
		if !slices.Contains(Kinds, kind) {
			return hint.With(fmt.Errorf("%.20q is not a kind of memory", kind), "use one of %s", strings.Join(Kinds, ", "))
		}
	}
	return nil
}

// noSecret returns an error if any text that a caller sent looks like a secret.
func noSecret(params any) error {
	text := sqltx.ToJSON(params)
	kind := policies.SecretInJSON([]byte(text))
	// In JSON, the "n" of an escaped line break would look like the first letter of the next word.
	text = strings.NewReplacer(`\n`, " ", `\t`, " ").Replace(text)
	if kind == "" && redact.Credentials(text) != text {
		kind = "a token, or a password in a URL"
	}
	if kind != "" {
		return hint.With(fmt.Errorf("it holds what looks like a secret (%s), so nothing was stored", kind),
			"say where the secret is kept, not what it is")
	}
	return nil
}

// parseTime returns the first and the last moment of what text names. A time with no zone is in UTC.
func parseTime(text string, now time.Time) (first, last time.Time, err error) {
	text = strings.TrimSpace(text)
	iso := strings.NewReplacer("/", "-", " ", "T").Replace(strings.ToUpper(text))
	if day, err := time.Parse("2006-1-2", iso); err == nil {
		return day, day.AddDate(0, 0, 1).Add(-time.Nanosecond), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, iso); err == nil && t.UTC().Year() >= 1 && t.UTC().Year() <= 9999 {
			return t.UTC(), t.UTC(), nil
		}
	}
	var ago policies.Duration
	if ago.UnmarshalText([]byte(text)) != nil {
		return first, last, hint.With(fmt.Errorf("%.30q is not a date", text),
			"write it like 2026-03-01 or 2026-03-01T09:30:00Z, or 7d for a week ago")
	}
	return now.Add(-ago.Duration), now.Add(-ago.Duration), nil
}
