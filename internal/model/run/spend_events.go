package run

import "time"

// TokensUsed is the total of the tokens that model APIs have reported.
type TokensUsed struct {
	Usage
	// Call is what the call that led to this total was charged. An earlier belay left it out.
	Call Spend `json:"call,omitempty"`
}

func (TokensUsed) kind() string { return "tokens" }

func (e TokensUsed) apply(f *Facts, _ time.Time) error {
	f.Tokens = e.Usage
	f.addCharges(e.Call)
	return nil
}

// UsageReported is what the agent's CLI says that it has spent since its last report, where belay cannot count.
type UsageReported struct {
	Charges Spend `json:"charges"`
}

func (UsageReported) kind() string { return "usage_reported" }

func (e UsageReported) apply(f *Facts, _ time.Time) error {
	f.addCharges(e.Charges)
	return nil
}

// ChargesOf returns what an event adds to a run's spending.
func ChargesOf(e Event) Spend {
	switch e := e.(type) {
	case *TokensUsed:
		return e.Call
	case *UsageReported:
		return e.Charges
	}
	return nil
}

func (f *Facts) addCharges(more Spend) {
	f.Charges = f.Charges.Plus(more)
	all := f.SpentSinceStart()
	f.Usage, f.CostUSD, f.CostReported = all.Usage(), all.Cost(), all.Reported()
}

// Spent returns what this run alone has spent.
func (f Facts) Spent() Spend {
	own := Usage{Input: f.Tokens.Input - f.Created.Tokens.Input, Output: f.Tokens.Output - f.Created.Tokens.Output}
	return f.Charges.covering(own)
}

// SpentSinceStart adds the runs before it, since an operator last started the agent. Budgets hold for this.
func (f Facts) SpentSinceStart() Spend {
	return f.Created.Spent.Plus(f.Charges).covering(f.Tokens)
}

// covering adds a charge for the counted tokens that s does not explain: those of an earlier belay.
func (s Spend) covering(counted Usage) Spend {
	explained := s.Counted().Total()
	rest := Charge{Input: counted.Input - explained.Input, Output: counted.Output - explained.Output, Unitemized: true}
	if rest.Input <= 0 && rest.Output <= 0 {
		return s
	}
	return s.Plus(Spend{rest})
}

// CarrySpending makes a new run go on with the budgets of the run before it.
func (e *Created) CarrySpending(last Facts) {
	e.Tokens = last.Tokens
	e.Spent = last.SpentSinceStart()
}
