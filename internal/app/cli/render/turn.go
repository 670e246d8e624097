package render

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
)

// promptLines is how much of a prompt the text form of a result shows.
const promptLines = 10

// Answer prints a turn's answer and nothing else, with a final newline. Only a terminal gets it scrubbed.
func Answer(r run.TurnResult) error {
	if r.Answer == nil || *r.Answer == "" {
		return nil
	}
	text := *r.Answer
	if term.IsTerminal(1) {
		text = scrub.Text(text)
	}
	_, err := fmt.Fprintln(os.Stdout, strings.TrimSuffix(text, "\n"))
	if r.AnswerCut {
		Say("belay: the answer was cut at %d bytes", run.MaxTurnText)
	}
	return err
}

// Turn prints what a turn was asked, and what it answered, changed, checked and spent.
func Turn(r run.TurnResult) {
	if r.Generation == 0 && r.Turn == 0 && r.Why != "" {
		fmt.Println(scrub.Line(r.Name+" has not run: "+r.Why, 2000))
		return
	}
	fmt.Println(scrub.Line(turnHeading(r), 2000))
	section("Asked", askedText(r))
	title := "Answered"
	if r.AnswerInferred {
		title += " (inferred from its output)"
	}
	section(title, answeredText(r))
	if r.Changes != nil {
		section("Changed", changedText(*r.Changes))
	}
	if r.Work != nil {
		section("Work", strings.Join(WorkLines(r.Work), "\n"))
	}
	if r.Check != nil {
		section("Checked", checkedText(*r.Check))
	}
	if r.Usage != nil || r.CostUSD != nil {
		section("Spent", spentText(r))
	}
}

func section(title, text string) {
	fmt.Printf("\n%s\n", title)
	Indented("  ", strings.TrimRight(text, "\n"))
}

func turnHeading(r run.TurnResult) string {
	heading := fmt.Sprintf("%s (generation %d)", r.Name, r.Generation)
	if r.Turn > 0 {
		heading += fmt.Sprint(", turn ", r.Turn)
	}
	if r.Attempt > 1 {
		heading += fmt.Sprint(", attempt ", r.Attempt)
	}
	switch {
	case r.Outcome == run.Unknown && r.Turn == 0:
		return heading + ": no turn is on record"
	case r.Outcome == run.Unknown && r.EndedAt.IsZero():
		return heading + ": under way"
	}
	heading += ": " + string(r.Outcome)
	if !r.EndedAt.IsZero() && !r.StartedAt.IsZero() {
		heading += " after " + r.EndedAt.Sub(r.StartedAt).Round(100*time.Millisecond).String()
	}
	if r.Why != "" {
		heading += ": " + r.Why
	}
	if !r.EndedAt.IsZero() && !r.Closed {
		heading += "; its result is not complete yet"
	}
	return heading
}

func askedText(r run.TurnResult) string {
	switch {
	case r.Briefing:
		return "(only belay's briefing)"
	case r.Prompt == nil:
		return "(no prompt is on record)"
	}
	lines := strings.Split(*r.Prompt, "\n")
	if more := len(lines) - promptLines; more > 1 {
		lines = append(lines[:promptLines], fmt.Sprintf("(and %d more lines, which --json has)", more))
	}
	return strings.Join(lines, "\n")
}

func answeredText(r run.TurnResult) string {
	switch {
	case r.Answer == nil:
		return "(no answer is on record)"
	case *r.Answer == "":
		return "(nothing)"
	case r.AnswerCut:
		return fmt.Sprintf("%s\n(cut at %d bytes)", *r.Answer, run.MaxTurnText)
	}
	return *r.Answer
}

func changedText(c run.Changes) string {
	var lines []string
	for _, f := range c.Files {
		counts := "binary"
		if f.Added != nil && f.Removed != nil {
			counts = fmt.Sprintf("+%d -%d", *f.Added, *f.Removed)
		} else if f.Omitted != "" {
			counts = f.How
		}
		name := scrub.Visible(f.Path)
		if f.From != "" {
			name = scrub.Visible(f.From) + " => " + name
		}
		lines = append(lines, fmt.Sprintf("%-12s %s", counts, name))
	}
	if len(lines) == 0 {
		lines = []string{"(nothing)"}
	}
	for _, note := range c.Notes {
		lines = append(lines, "("+scrub.Line(note, 400)+")")
	}
	return strings.Join(lines, "\n")
}

func spentText(r run.TurnResult) string {
	cost := "cost " + run.FormatUSD(r.CostUSD)
	if r.CostReported {
		cost += ", as the agent reports it"
	}
	lines := []string{cost}
	for _, u := range r.Usage {
		lines = append(lines, fmt.Sprintf("%s: %d input, %d cache read, %d cache write, %d output",
			scrub.Line(u.Model, 100), u.Input, u.CacheRead, u.CacheWrite, u.Output))
	}
	return strings.Join(lines, "\n")
}
