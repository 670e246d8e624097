package door

import (
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/belay/belay/internal/model/price"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/gateway"
)

// Money is how a run's model calls are priced and added up.
type Money struct {
	// Prices are the user's own, from the file PricesFile.
	Prices     price.List
	PricesFile string
	// Book, if set, enters a call in the totals of all runs.
	Book func(run.Facts, run.Spend) error
}

// used records a call, and ends the run if it has used up a budget.
func (m *models) used(bill gateway.Bill) {
	for i := range bill {
		bill[i].Model = run.ModelName(redact.Credentials(bill[i].Model))
	}
	call := bill.Total()
	m.counting.Lock()
	facts := m.journal.Facts()
	total := run.Usage{Input: facts.Tokens.Input + call.Input, Output: facts.Tokens.Output + call.Output}
	m.journal.RecordOrLog(run.TokensUsed{Usage: total, Call: bill})
	m.counting.Unlock()
	m.checkBudgets()
	if m.money.Book == nil {
		return
	}
	if err := m.money.Book(facts, bill); err != nil {
		slog.Error("cannot add a model call to the totals", "err", err)
	}
}

func (m *models) checkBudgets() {
	_, _ = m.tokensLeft()
	_, _ = m.dollarsLeft()
}

// tokensLeft returns what the budget still has. If that is nothing, it calls budgetSpent and says why.
func (m *models) tokensLeft() (int64, error) {
	p, _ := m.rules.Current()
	if p.Budget.Tokens == 0 {
		return gateway.Unlimited, nil
	}
	total := m.journal.Facts().Tokens
	spent := total.Input + total.Output
	if spent < p.Budget.Tokens {
		return p.Budget.Tokens - spent, nil
	}
	return 0, m.endRun(fmt.Errorf("it has used %d tokens, and its budget is %d", spent, p.Budget.Tokens))
}

// dollarsLeft is tokensLeft for money. Nothing is left once a call has had no price.
func (m *models) dollarsLeft() (float64, error) {
	p, _ := m.rules.Current()
	if p.Budget.USD == 0 {
		return math.Inf(1), nil
	}
	counted := m.journal.Facts().SpentSinceStart().Counted()
	if len(counted) == 0 {
		return p.Budget.USD, nil
	}
	if i := slices.IndexFunc(counted, func(c run.Charge) bool { return c.USD == nil }); i >= 0 {
		return 0, m.unpriced(counted[i].Model)
	}
	spent := counted.Cost()
	if *spent < p.Budget.USD {
		return p.Budget.USD - *spent, nil
	}
	return 0, m.endRun(fmt.Errorf("it has spent %s, and its budget is %s",
		run.FormatUSD(spent), run.FormatUSD(&p.Budget.USD)))
}

// unpriced ends the run, so that the operator learns of it: an agent CLI may pass over a refused call in silence.
func (m *models) unpriced(model string) error {
	return m.endRun(price.ErrUnknown(redact.Credentials(model), m.money.PricesFile))
}

func (m *models) endRun(why error) error {
	m.budgetSpent(why)
	return why
}
