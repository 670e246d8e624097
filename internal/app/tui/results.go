package tui

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

const (
	// maxPatch is how many bytes of a diff the console shows.
	maxPatch = 2 << 20
	// maxPromptLines is how much of a prompt it shows, so that the answer starts on the first screen.
	maxPromptLines = 6
)

var (
	added   = plain.Foreground(tcell.ColorGreen)
	removed = plain.Foreground(tcell.ColorMaroon)
	hunk    = plain.Foreground(tcell.ColorTeal)
)

// openResult shows the latest turn, or the one before it while the agent works.
func (c *console) openResult(ctx context.Context, r row) {
	p := &paging{title: "the result of " + c.label(r.key()), hint: "c changes; "}
	c.reviewKeys(ctx, r, p)
	c.open(ctx, r, p, func() ([]span, int, error) {
		result, err := r.host.Client.TurnResult(ctx, r.target(), r.UnreadTurn)
		if err == nil && !result.Closed && result.Outcome == run.Unknown && r.TurnsFinished > 0 {
			result, err = r.host.Client.TurnResult(ctx, r.target(), r.TurnsFinished)
		}
		return resultText(result), result.Turn, err
	})
}

func (c *console) openDiff(ctx context.Context, r row) {
	p := &paging{title: "the changes of " + c.label(r.key()), hint: "o result; "}
	c.reviewKeys(ctx, r, p)
	c.open(ctx, r, p, func() ([]span, int, error) {
		options := supervisor.DiffOptions{TextOnly: true, Redacted: true, MaxBytes: maxPatch}
		d, err := r.host.Client.Diff(ctx, r.target(), options)
		return diffText(d), r.UnreadTurn, err
	})
}

// open shows a page, fills it with what load returns, and then marks the turn that load names as read.
func (c *console) open(ctx context.Context, r row, p *paging, load func() (text []span, turn int, err error)) {
	p.exact = []span{styled(faint, "reading…")}
	c.mode = p
	go c.guarded(func() {
		text, turn, err := load()
		if err != nil {
			text = failureText(err)
		}
		c.post(ctx, func() {
			p.show(text)
			if err == nil && turn > 0 && c.mode == mode(p) {
				// If this fails, the mark stays.
				go c.guarded(func() { _ = r.host.Client.MarkRead(ctx, r.target(), turn) })()
			}
		})
	})()
}

func resultText(r supervisor.TurnResult) []span {
	head, style := string(r.Outcome), bold
	switch {
	case r.Why != "":
		head += ": " + r.Why
	case r.Outcome == run.Unknown && !r.Closed:
		head = "no result yet"
	}
	if r.Outcome != run.Done && r.Outcome != run.Unknown {
		style = urgent
	}
	if r.Turn > 0 {
		head = fmt.Sprintf("turn %d: %s", r.Turn, head)
	}
	text := []span{styled(style, head)}
	if r.Changes != nil {
		text = append(text, styled(plain, "changed: "+r.Changes.Total.String()))
	}
	if r.Check != nil && r.Check.Passed {
		text = append(text, styled(plain, "check passed: "+r.Check.Command))
	} else if r.Check != nil {
		text = append(text, styled(urgent, "check failed: "+r.Check.Command))
	}
	if r.Check != nil && len(r.Check.Edited) > 0 {
		text = append(text, styled(waiting, "the agent changed what the check names: "+strings.Join(r.Check.Edited, ", ")))
	}
	if cost := "cost: " + run.FormatUSD(r.CostUSD); r.CostReported {
		text = append(text, styled(plain, cost+", as the agent reports it"))
	} else if r.CostUSD != nil || len(r.Usage) > 0 {
		text = append(text, styled(plain, cost))
	}
	if r.Prompt != nil {
		text = append(text, quoted("Asked", *r.Prompt, maxPromptLines)...)
	}
	switch {
	case r.Answer == nil:
		text = append(text, span{}, styled(faint, "no answer is on record"))
	case r.AnswerInferred:
		text = append(text, quoted("Answer, inferred from the output", *r.Answer, 0)...)
	default:
		text = append(text, quoted("Answer", *r.Answer, 0)...)
	}
	if r.AnswerCut {
		text = append(text, styled(waiting, "the rest of the answer was too long to keep"))
	}
	if r.Check != nil && r.Check.Output != "" {
		text = append(text, quoted("Output of the check", r.Check.Output, 0)...)
	}
	return text
}

// quoted returns a text under a heading, up to a number of lines if that is not 0.
func quoted(heading, text string, limit int) []span {
	out := []span{{}, styled(inverse, " "+heading+" ")}
	lines := strings.Split(strings.TrimRight(scrub.Text(text), "\n"), "\n")
	shown := min(len(lines), cmp.Or(limit, len(lines)))
	for _, l := range lines[:shown] {
		out = append(out, styled(plain, spaced(l)))
	}
	if shown < len(lines) {
		out = append(out, styled(faint, "… "+counted(len(lines)-shown, "more line", "more lines")))
	}
	return out
}

// diffText spells out what a terminal would hide, since a person reviews it.
func diffText(d supervisor.Diff) []span {
	text := []span{styled(bold, "changed: "+d.Total.String())}
	for _, note := range d.Notes {
		text = append(text, styled(waiting, note))
	}
	inHunk := false
	for l := range strings.Lines(string(d.Patch)) {
		style := plain
		switch {
		case strings.HasPrefix(l, "diff "):
			text = append(text, span{})
			inHunk, style = false, bold
		case strings.HasPrefix(l, "@@"):
			inHunk, style = true, hunk
		case !inHunk:
			style = faint
		case l[0] == '+':
			style = added
		case l[0] == '-':
			style = removed
		}
		text = append(text, styled(style, spaced(scrub.Visible(strings.TrimSuffix(l, "\n")))))
	}
	return text
}

func spaced(line string) string { return strings.ReplaceAll(line, "\t", "    ") }
