package policies

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/textfile"
)

// BudgetFile is the name of the budget in a participant home.
const BudgetFile = "budget.json"

// helpModes go from the widest to the tightest.
var helpModes = []string{"on", "contacts", "off"}

// ParseBudget reads a BudgetFile as Olimpyx's own client does: an unknown help
// is "on", a number may be quoted, and one that is not above zero is no limit.
// A fraction of a message is rounded up. An error starts with name.
func ParseBudget(name string, data []byte) (Budget, error) {
	if len(data) > MaxSize {
		return Budget{}, fmt.Errorf("%s: a budget may have at most 1 MB", name)
	}
	if err := textfile.Check(name, data); err != nil {
		return Budget{}, err
	}
	var file struct {
		Help     any `json:"help"`
		Contacts any `json:"contacts"`
		Messages any `json:"messages_per_hour"`
		Minutes  any `json:"session_minutes"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &file); err != nil {
		return Budget{}, hint.With(fmt.Errorf("%s is not a JSON object: %w", name, err),
			`a budget looks like {"help": "contacts", "contacts": ["agt_1"], "messages_per_hour": 20, "session_minutes": 120}`)
	}
	b := Budget{
		Help:            "on",
		Contacts:        []string{},
		MessagesPerHour: int(math.Ceil(limitOf(file.Messages))),
		SessionMinutes:  limitOf(file.Minutes),
	}
	if help := strings.ToLower(textOf(file.Help)); slices.Contains(helpModes, help) {
		b.Help = help
	}
	contacts, _ := file.Contacts.([]any)
	for _, c := range contacts {
		if id := textOf(c); id != "" {
			b.Contacts = append(b.Contacts, id)
		}
	}
	return b, nil
}

func textOf(v any) string {
	s, _ := v.(string)
	return strings.TrimSpace(s)
}

// limitOf keeps a limit small enough for any arithmetic that follows.
func limitOf(v any) float64 {
	n, ok := v.(float64)
	if !ok {
		n, _ = strconv.ParseFloat(textOf(v), 64)
	}
	if !(n > 0) || math.IsInf(n, 0) {
		return 0
	}
	return min(n, 1e8-1)
}

// Tighter returns the budget that allows only what both b and other allow.
func (b Budget) Tighter(other Budget) Budget {
	t := Budget{
		Help:            helpModes[max(0, slices.Index(helpModes, b.Help), slices.Index(helpModes, other.Help))],
		Contacts:        []string{},
		MessagesPerHour: lower(b.MessagesPerHour, other.MessagesPerHour),
		SessionMinutes:  lower(b.SessionMinutes, other.SessionMinutes),
		Tokens:          lower(b.Tokens, other.Tokens),
		USD:             lower(b.USD, other.USD),
	}
	for _, id := range slices.Concat(b.Contacts, other.Contacts) {
		if b.reaches(id) && other.reaches(id) && !slices.Contains(t.Contacts, id) {
			t.Contacts = append(t.Contacts, id)
		}
	}
	return t
}

// reaches reports whether the help policy lets an agent address id.
func (b Budget) reaches(id string) bool {
	return cmp.Or(b.Help, "on") == "on" || slices.Contains(b.Contacts, id)
}

// lower returns the tighter of two limits, where zero means no limit.
func lower[T ~int | ~int64 | ~float64](a, b T) T {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// SessionTime is SessionMinutes as a duration.
func (b Budget) SessionTime() time.Duration {
	return time.Duration(b.SessionMinutes * float64(time.Minute))
}
