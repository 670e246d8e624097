package run

// WithoutScreen returns an event without the lines that it quotes from the agent's screen. A private run is recorded
// so, because an export cannot withhold a part of a record.
func WithoutScreen(event Event) Event {
	switch e := event.(type) {
	case Ended:
		e.LastLines = nil
		return e
	case Halted:
		e.Screen = nil
		return e
	case Delivered:
		e.Screen = nil
		return e
	}
	return event
}

// WithoutText returns the result as a private run's export may show it.
func (r TurnResult) WithoutText() TurnResult {
	r.Prompt, r.Answer = nil, nil
	r.AnswerInferred, r.AnswerCut = false, false
	r.Withheld = true
	return r
}
