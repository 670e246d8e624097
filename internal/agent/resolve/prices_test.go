package resolve

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/price"
)

var priceFiles = map[string]string{
	"":                                       "map[]",
	"[\"gpt-5.4\"]\ninput = 2\noutput = 1.5": "map[gpt-5.4:{input = 2, output = 1.5}]",
	"\ufeff[a/b-4.5:free] # mine\r\ninput = 0\r\noutput = 0\r\ncache_read = 1\r\n": "map[a/b-4.5:free:{input = 0, output = 0, cache_read = 1}]",
	"[ gpt-5.4 ]\ninput = 2\noutput = 1\n['gpt-5']\ninput = 1\noutput = 1":         "map[gpt-5:{input = 1, output = 1} gpt-5.4:{input = 2, output = 1}]",

	"[m]\ninput = 1":                "needs a price for both input and output",
	"[m]\ninput = -1\noutput = 1":   "not from 0 to a million",
	"[m]\ninput = nan\noutput = 1":  "not from 0 to a million",
	"[m]\ninput = '$3'\noutput = 1": "prices.toml:2",
	"[m]\ninput = 1\noutpt = 1":     "prices.toml:3",
	"input = 1":                     "prices.toml:1",
	"[m":                            "prices.toml:1",
	"[m-1]\ninput = 1\noutput = 1\n[M.1]\ninput = 1\noutput = 1": "is the same model as",
}

func TestPricesAsPeopleWriteThem(t *testing.T) {
	for text, want := range priceFiles {
		list, err := parsePrices("prices.toml", []byte(text))
		if got := fmt.Sprint(list, err); !strings.Contains(got, want) || (err == nil) != strings.HasPrefix(want, "map") {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func FuzzPrices(f *testing.F) {
	for text := range priceFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, _ := parsePrices("prices.toml", []byte(text))
		for model, r := range list {
			if !(*r.Input >= 0 && *r.Output >= 0) {
				t.Errorf("%q costs %v", model, r)
			}
		}
	})
}

func TestALaunchRefusesOnlyAModelThatSurelyHasNoPrice(t *testing.T) {
	for args, refused := range map[string]bool{
		"": false, "--model opus[1m]": false, "-m gpt-5.4": false, "--model=openai/gpt-5.4:high": false,
		"-m openrouter/anthropic/claude-sonnet-4.5": false, "--model us.anthropic.claude-opus-4-5-20251101-v1:0": false,
		"--model claude-own-1": false, "--model claude-opus-99": true, "--model=anthropic/claude-opus-99": true,
	} {
		var c capture
		c.Command = strings.Fields("cli " + args)
		c.Policy.Budget.USD = 1
		c.Prices = price.List{"claude-own-1": {Input: new(1.0)}}
		if err := c.checkPriced(); (err != nil) != refused {
			t.Errorf("%s: %v", args, err)
		}
	}
}
