package run

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A Charge is tokens that one model spent, and what they cost.
type Charge struct {
	// Model is empty if it is not known.
	Model string `json:"model"`
	// Input leaves out what was read from the cache or written to it.
	Input      int64 `json:"input"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
	// Output includes reasoning.
	Output int64 `json:"output"`
	// USD is nil if the price is not known.
	USD *float64 `json:"cost_usd"`

	// These bear on the price of one call, and are left out of sums. CacheWriteHour is the part of CacheWrite that
	// is kept for an hour. Provider is set for a reseller, and Tier for a service other than the standard one.
	CacheWriteHour int64  `json:"cache_write_1h,omitempty"`
	Searches       int64  `json:"web_searches,omitempty"`
	Provider       string `json:"provider,omitempty"`
	Tier           string `json:"tier,omitempty"`

	// Estimated means that a reply left out a count, which was worked out from the size of the text.
	Estimated bool `json:"estimated,omitempty"`
	// Reported means that the figures are the agent's own. No budget counts them.
	Reported bool `json:"reported_by_agent,omitempty"`
	// Unitemized marks tokens that an earlier belay counted with no model. Their Input includes the cache.
	Unitemized bool `json:"unitemized,omitempty"`
}

// AllInput includes the cache.
func (c Charge) AllInput() int64 { return c.Input + c.CacheRead + c.CacheWrite }

// A Spend is a list of charges: those of one call, or sums by model.
type Spend []Charge

const (
	// maxModels bounds the models in a sum, since an agent chooses their names. The rest count as OtherModels.
	maxModels   = 32
	OtherModels = "(other models)"
	// maxModelName is in bytes. An ARN of Bedrock fits.
	maxModelName = 160
)

// ModelName makes a name that an agent or its provider chose safe to store and to show.
func ModelName(name string) string {
	plain := func(r rune) rune {
		if r <= ' ' || r > '~' {
			return '?'
		}
		return r
	}
	return strings.Map(plain, name[:min(len(name), maxModelName)])
}

// Plus returns the sums by model of s, which must be such sums, and more. It changes neither.
func (s Spend) Plus(more Spend) Spend {
	sums := slices.Clone(s)
	for _, c := range more {
		same := func(sum Charge) bool {
			return sum.Model == c.Model && sum.Reported == c.Reported && sum.Unitemized == c.Unitemized
		}
		if len(sums) >= maxModels && !slices.ContainsFunc(sums, same) {
			c.Model = OtherModels
		}
		i := slices.IndexFunc(sums, same)
		if i < 0 {
			i = len(sums)
			sums = append(sums, Charge{Model: c.Model, USD: new(0.0), Reported: c.Reported, Unitemized: c.Unitemized})
		}
		sum := &sums[i]
		sum.Input += c.Input
		sum.CacheRead += c.CacheRead
		sum.CacheWrite += c.CacheWrite
		sum.Output += c.Output
		sum.USD = AddUSD(sum.USD, c.USD)
		sum.Estimated = sum.Estimated || c.Estimated
	}
	return sums
}

// Total adds up the tokens.
func (s Spend) Total() (total Usage) {
	for _, c := range s {
		total.Input += c.AllInput()
		total.Output += c.Output
	}
	return total
}

// Cost returns the dollars. It is nil if any price is not known, or if there is no charge.
func (s Spend) Cost() *float64 {
	if len(s) == 0 {
		return nil
	}
	total := new(0.0)
	for _, c := range s {
		total = AddUSD(total, c.USD)
	}
	return total
}

// Reported reports whether any of the figures are the agent's own.
func (s Spend) Reported() bool {
	return slices.ContainsFunc(s, func(c Charge) bool { return c.Reported })
}

// Counted returns the charges that belay counted itself.
func (s Spend) Counted() Spend {
	return slices.DeleteFunc(slices.Clone(s), func(c Charge) bool { return c.Reported })
}

// Uncounted returns the charges that the agent reported.
func (s Spend) Uncounted() Spend {
	return slices.DeleteFunc(slices.Clone(s), func(c Charge) bool { return !c.Reported })
}

// Usage returns the tokens by model. It is nil if there are none, or if an earlier belay counted some of them.
func (s Spend) Usage() (usage []ModelUsage) {
	var models Spend
	for _, c := range s {
		if c.Unitemized {
			return nil
		}
		c.Reported = false
		models = models.Plus(Spend{c})
	}
	for _, c := range models {
		usage = append(usage, ModelUsage{c.Model, c.Input, c.CacheRead, c.CacheWrite, c.Output})
	}
	return usage
}

// AddUSD returns a sum, which is not known if either part is not.
func AddUSD(a, b *float64) *float64 {
	if a == nil || b == nil {
		return nil
	}
	return new(RoundUSD(*a + *b))
}

// RoundUSD rounds to far below the price of a token, so that a sum prints as a person would have added it.
func RoundUSD(usd float64) float64 { return math.Round(usd*1e10) / 1e10 }

// FormatUSD writes a cost for people: "$12.34", "$0.0042" or "unknown".
func FormatUSD(usd *float64) string {
	switch {
	case usd == nil:
		return "unknown"
	case *usd == 0 || *usd >= 1:
		return fmt.Sprintf("$%.2f", *usd)
	case *usd < 0.00005:
		return "<$0.0001"
	}
	text := fmt.Sprintf("$%.4f", *usd)
	return strings.TrimSuffix(strings.TrimSuffix(text, "0"), "0")
}
