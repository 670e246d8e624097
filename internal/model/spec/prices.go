package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/policies"
)

// Rates are dollars a million tokens. A cache rate that is nil falls back on the input's.
type Rates struct {
	Input      *float64 `json:"input,omitempty"`
	Output     *float64 `json:"output,omitempty"`
	CacheRead  *float64 `json:"cache_read,omitempty"`
	CacheWrite *float64 `json:"cache_write,omitempty"`
	// CacheWriteHour is for what is kept for an hour. It falls back on CacheWrite.
	CacheWriteHour *float64 `json:"cache_write_1h,omitempty"`
}

// String writes the rates as the user's file has them.
func (r Rates) String() string {
	if r == (Rates{}) {
		return "as built in"
	}
	text, _ := json.Marshal(r)
	return strings.NewReplacer(`"`, "", ":", " = ", ",", ", ").Replace(string(text))
}

// ChangePrice is the key of a change to the user's prices.
const ChangePrice = "price"

// ChangedPrices lists each model whose price differs. Any change may lower a cost, since a new entry replaces the
// built-in price and a missing one falls back on it.
func ChangedPrices(last, next map[string]Rates) []policies.Change {
	var c changes
	models := slices.AppendSeq(slices.Collect(maps.Keys(last)), maps.Keys(next))
	slices.Sort(models)
	for _, model := range slices.Compact(models) {
		from, to := last[model].String(), next[model].String()
		c.add(from != to, ChangePrice, model+" "+from, to)
	}
	return c
}
