package gateway

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/price"
	"github.com/belay/belay/internal/model/run"
)

type (
	// A Charge is the tokens that one model spent on a call. Its model is the one in the reply, or else in the request.
	Charge = run.Charge
	// A Bill is what one call cost. It has several charges if the API ran several steps for the call.
	Bill = run.Spend
)

// Dollars is a budget of money. Its functions are called concurrently.
type Dollars struct {
	// Left is asked before each call. It returns what the budget still has, or +Inf if there is none.
	// Its error refuses the call.
	Left func() (float64, error)
	// Unpriced is told of a call that the budget rules out, because its model has no price.
	// It returns the error for the agent.
	Unpriced func(model string) error
}

// microdollars converts to the unit in which money is reserved. It rounds up.
func microdollars(usd float64) int64 {
	if usd > math.MaxInt64/2e6 {
		return Unlimited
	}
	return int64(math.Ceil(usd * 1e6))
}

func (d Dollars) microdollarsLeft() (int64, error) {
	if d.Left == nil {
		return Unlimited, nil
	}
	left, err := d.Left()
	return microdollars(left), err
}

// reserve waits until the budgets of tokens and of money both allow a call. The caller reports the call's bill to
// the budgets, and then calls settle.
func (g *Gateway) reserve(ctx context.Context, c call, asked callSize) (settle func(Bill), err error) {
	most := asked.most(c.size)
	most.Model, most.Provider, most.Tier = c.model, c.provider, c.tier
	mostUSD, err := g.mostUSD(most)
	if err != nil {
		return nil, err
	}
	settleTokens, err := g.tokens.reserve(ctx, most.Input+most.Output)
	if err != nil {
		return nil, err
	}
	settleMoney, err := g.money.reserve(ctx, microdollars(mostUSD))
	if err != nil {
		settleTokens(0)
		return nil, err
	}
	return func(bill Bill) {
		var cost int64
		if usd := bill.Cost(); usd != nil {
			cost = microdollars(*usd)
		}
		settleMoney(cost)
		total := bill.Total()
		settleTokens(total.Input + total.Output)
	}, nil
}

// mostUSD prices the most tokens that a call may spend. It fails if there is a budget of money and no price.
func (g *Gateway) mostUSD(most Charge) (float64, error) {
	if usd := g.config.Prices.Ceiling(most, time.Now()); usd != nil {
		return *usd, nil
	}
	left, err := g.config.Dollars.microdollarsLeft()
	if err != nil || left == Unlimited {
		return 0, err
	}
	name := run.ModelName(most.Model)
	if most.Tier != "" {
		name = fmt.Sprintf("%s in the %s tier", name, most.Tier)
	}
	return 0, g.config.Dollars.Unpriced(name)
}

// charge prices a call, and reports it.
func (g *Gateway) charge(m *meter, c call, result outcome) Bill {
	if !result.billed {
		return nil
	}
	bill := m.bill(c, result.whole)
	for i := range bill {
		charge := &bill[i]
		charge.Provider = c.provider
		if c.provider != price.OpenRouter {
			charge.USD = nil // other servers state a cost in units of their own
		}
		asked := c.model
		switch {
		case charge.Model != m.model: // another model took this step, or the reply named none
			asked = ""
		case c.provider == price.Bedrock && asked != "": // only the request's name says in which regions it may run
			charge.Model, asked = asked, charge.Model
		}
		charge.USD = g.config.Prices.Cost(*charge, asked, time.Now())
	}
	if len(bill) > 0 {
		g.config.Used(bill)
	}
	return bill
}

// provider names the reseller whose prices hold at an upstream, or returns "" for the makers' own.
func (u upstream) provider() string {
	host := u.base.Hostname()
	switch {
	case u.name == "openrouter" || host == "openrouter.ai":
		return price.OpenRouter
	case u.keys[0] == bedrockKey || strings.HasPrefix(host, "bedrock-"):
		return price.Bedrock
	}
	return ""
}

// tierOf returns the tier of service that an API's word stands for, or "" for the standard one.
func tierOf(word string) string {
	switch word {
	case "flex", "priority", "fast":
		return word
	}
	return ""
}
