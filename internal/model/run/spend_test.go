package run

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestSpendingCarriesOverWithoutCountingTwice(t *testing.T) {
	add := func(f *Facts, events ...Event) {
		for _, e := range events {
			if err := f.Add(e, time.Now()); err != nil {
				t.Fatal(err)
			}
		}
	}
	call := Spend{{Model: "m", Input: 1, CacheRead: 2, Output: 4, USD: new(0.1)}}
	var first, second, third Facts
	add(&first, Created{}, TokensUsed{Usage{3, 4}, call}, TokensUsed{Usage{6, 8}, call})
	var next Created
	next.CarrySpending(first)
	add(&second, next, TokensUsed{Usage{9, 12}, call})
	if *second.CostUSD != 0.3 || *second.Spent().Cost() != 0.1 || second.Usage[0] != (ModelUsage{"m", 3, 6, 0, 12}) {
		t.Errorf("got %v since the start, %v of its own, and %v", *second.CostUSD, *second.Spent().Cost(), second.Usage)
	}

	add(&second, UsageReported{Spend{{Model: "new", Input: 100, Reported: true}}})
	if second.CostUSD != nil || !second.CostReported || second.Tokens != (Usage{9, 12}) {
		t.Errorf("after a report with no price: %+v", second.Status)
	}

	// An earlier belay recorded only totals.
	add(&third, Created{Tokens: Usage{10, 1}}, TokensUsed{Usage: Usage{15, 3}})
	if third.CostUSD != nil || third.Usage != nil || third.Spent().Total() != (Usage{5, 2}) {
		t.Errorf("a run of an earlier belay: %+v", third.Spent())
	}
}

func TestAnAgentCannotGrowASum(t *testing.T) {
	var sums Spend
	for i := range 1000 {
		sums = sums.Plus(Spend{{Model: ModelName(fmt.Sprint(i, "\x1b\n", strings.Repeat("é", 500))), Input: 1, USD: new(0.001)}})
	}
	if len(sums) != maxModels+1 || sums.Total().Input != 1000 || *sums.Cost() != 1 {
		t.Errorf("%d sums cost %v", len(sums), *sums.Cost())
	}
	if name := sums[0].Model; len(name) > maxModelName || strings.Trim(name, "0?") != "" {
		t.Errorf("the name is %q", name)
	}
}
