package price

import (
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
)

func TestAModelHasOnlyItsOwnPrice(t *testing.T) {
	own := List{"Claude-Opus-5.6": {Input: new(7.0), Output: new(1.0)}, "gpt-5": {Input: new(0.0), Output: new(0.0)}}
	day := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct{ provider, model, want string }{
		{"", "claude-opus-4-5", "$0.50"},
		{"", "claude-opus-4-5-20251101", "$0.50"},
		{"", "claude-opus-4-5@20251101", "$0.50"},
		{"", "anthropic/claude-opus-4.5", "$0.50"},
		{"", "claude-opus-4-5[1m]", "$0.50"},
		{"", "models/gemini-2.5-flash", "$0.03"},
		{"", "gpt-4o", "$0.25"},
		{"", "gpt-4o-2024-05-13", "$0.50"}, // this date has a price of its own
		{Bedrock, "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-4-5-20251101-v1:0", "$0.55"},
		{Bedrock, "global.anthropic.claude-opus-4-5-20251101-v1:0", "$0.50"},
		{OpenRouter, "anthropic/claude-opus-5-5", "$0.40"},

		{"", "claude-opus-5-6-20270101", "$0.70"},
		{Bedrock, "us.anthropic.claude-opus-5-6-v1:0", "$0.70"},
		{"", "gpt-5-2025-08-07", "$0.00"},
		{"", "gpt-5-mini", "$0.025"},

		{"", "claude-opus-4-55", "unknown"},
		{"", "claude-opus-4-5-turbo", "unknown"},
		{"", "claude-sonnet-5-6", "unknown"},
		{"", "someone/gpt-4o", "unknown"},
		{"", "deepseek-r1", "unknown"}, // Bedrock's price is not that of a local server
		{Bedrock, "claude-opus-4-5", "unknown"},
		{"", "", "unknown"},
	} {
		got := run.FormatUSD(own.Cost(run.Charge{Provider: c.provider, Model: c.model, Input: 100_000}, "", day))
		if got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.provider, c.model, got, c.want)
		}
	}
}

func TestAPriceChangesOnItsDay(t *testing.T) {
	newYear := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	call := run.Charge{Model: "gemini-3.8-flash", Input: 1e6}
	before, after := List{}.Cost(call, "", newYear.Add(-time.Second)), List{}.Cost(call, "", newYear)
	if *before != 0.75 || *after != 1.5 {
		t.Errorf("got %v, and then %v", *before, *after)
	}
}

func TestEveryBuiltInNameHasAPrice(t *testing.T) {
	c := builtIn()
	for provider, names := range map[string]table{"": c.makers, Bedrock: c.bedrock, OpenRouter: c.openRouter} {
		for name, listings := range names {
			if len(listings) == 0 || listings[0].Input == nil || c.listings(provider, name) == nil {
				t.Errorf("%s %s has no price", provider, name)
			}
		}
	}
	if _, err := time.Parse(time.DateOnly, c.source.Date); err != nil || len(c.makers) < 100 {
		t.Errorf("the list is %v, with %d names", c.source, len(c.makers))
	}
}
