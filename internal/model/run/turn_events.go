package run

import "time"

// The keeper records a turn in this order: TurnPrompt, TurnStarted, TurnEnded, TurnAnswer, the events of the steps
// that follow a turn, and TurnClosed. The prompt and the answer are left out where they are not known.

// MaxTurnText is how many bytes of a prompt or an answer the trace keeps.
const MaxTurnText = 1 << 20

// TurnStarted says that the agent has taken a prompt. It is repeated if a prompt takes over the turn of a command.
type TurnStarted struct {
	// Turn counts from 1 in each run.
	Turn int `json:"turn"`
	// PromptID identifies the delivery. It is empty if belay did not type the prompt.
	PromptID string `json:"prompt_id,omitempty"`
	// Briefing means that the prompt was only belay's own briefing.
	Briefing bool `json:"briefing,omitempty"`
	// Command means that there has been no prompt, so that the turn is the program's whole life.
	Command bool `json:"command,omitempty"`
	// Attempt is 2 for the prompt that a step sent after a turn, 3 for the next, and so on. Otherwise it is 0.
	Attempt int `json:"attempt,omitempty"`
}

func (TurnStarted) kind() string { return "turn_started" }

func (e TurnStarted) apply(f *Facts, _ time.Time) error {
	f.awaitCheck(e)
	f.News.Briefing = e.Briefing
	if !e.Command { // a command is judged by its exit alone
		f.Turn = &Turn{Number: e.Turn, PromptID: e.PromptID, Briefing: e.Briefing}
	}
	return nil
}

// TurnText is a prompt or an answer, redacted and bounded. It has a record to itself, which an export can withhold.
type TurnText struct {
	Turn int    `json:"turn"`
	Text string `json:"text"`
	// Cut means that Text is only the first MaxTurnText bytes.
	Cut bool `json:"cut,omitempty"`
	// Salt is random, so that a withheld text cannot be guessed from the hash of its record.
	Salt string `json:"salt"`
}

// TurnPrompt is what a turn was asked. A second one is what a person added while the agent worked.
type TurnPrompt struct{ TurnText }

func (TurnPrompt) kind() string { return "turn_prompt" }

func (TurnPrompt) apply(*Facts, time.Time) error { return nil }

// TurnAnswer is what a turn answered.
type TurnAnswer struct {
	TurnText
	// Inferred means that it is what the program printed, not what it reported as its answer.
	Inferred bool `json:"inferred,omitempty"`
}

func (TurnAnswer) kind() string { return "turn_answer" }

func (TurnAnswer) apply(*Facts, time.Time) error { return nil }

// TurnEnded says that the agent has stopped working on a turn. It is repeated if the screen shows only
// later that the turn failed or was interrupted.
type TurnEnded struct {
	Turn    int     `json:"turn"`
	Outcome Outcome `json:"outcome"`
	// Detail is the kind of error of a turn that failed.
	Detail string `json:"detail,omitempty"`
	// CutOff means that the turn was still under way when the run ended. Its outcome is that of the run.
	CutOff bool `json:"cut_off,omitempty"`
}

func (TurnEnded) kind() string { return "turn_ended" }

func (e TurnEnded) apply(f *Facts, _ time.Time) error {
	if e.CutOff || f.Turn == nil || f.Turn.Number != e.Turn {
		return nil // Judge must still see that a turn was cut off
	}
	turn := *f.Turn
	turn.Outcome, turn.Detail = e.Outcome, e.Detail
	f.Turn = &turn
	return nil
}

// TurnClosed says that all the steps after a turn are over, so that its result is complete.
type TurnClosed struct {
	Turn int `json:"turn"`
	// Again means that a step is giving the agent another attempt. If that prompt does not go in, the event is
	// repeated without it.
	Again bool `json:"again,omitempty"`
	// WithRun means that the run was ending by then, so that the turn's outcome is that of the run.
	WithRun bool `json:"with_run,omitempty"`
}

func (TurnClosed) kind() string { return "turn_closed" }

func (e TurnClosed) apply(f *Facts, _ time.Time) error {
	f.News.noteClosed(e)
	if !e.Again && !e.WithRun {
		f.TurnsFinished = max(f.TurnsFinished, e.Turn)
	}
	return nil
}
