package tui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// queueLines has a line for each host that has a queue, and another if that is paused.
func (c *console) queueLines() (lines []line) {
	for _, h := range c.hosts {
		s := h.queue
		if s == nil || h.stale() {
			continue
		}
		l := line{styled(bold, "queue"+c.onHost(h)+"  "), styled(plain, describeQueue(*s))}
		lines = append(lines, l)
		if s.Paused != "" {
			lines = append(lines, line{styled(waiting, "paused "+describePause(*s))})
		}
	}
	return lines
}

func (c *console) onHost(h *host) string {
	if len(c.hosts) > 1 {
		return " on " + h.Name
	}
	return ""
}

func describeQueue(s supervisor.QueueSummary) string {
	text := fmt.Sprintf("%d of %d slots", s.Running, s.Limit)
	count := func(n int, state string) {
		if n > 0 {
			text += fmt.Sprintf("  %d %s", n, state)
		}
	}
	count(s.Queued-s.Held, "queued")
	count(s.Held, "held")
	count(s.Done, "done")
	count(s.Failed, "not done")
	switch {
	case s.MaxCostUSD > 0:
		text += "  " + run.FormatUSD(&s.SpentUSD) + " of " + run.FormatUSD(&s.MaxCostUSD)
	case s.SpentUSD > 0:
		text += "  " + run.FormatUSD(&s.SpentUSD)
	}
	return text
}

func describePause(s supervisor.QueueSummary) string {
	switch s.Paused {
	case api.PausedByOperator:
		return "by you; p resumes"
	case api.PausedByCost:
		return "at its cap; raise that with belay queue limit --max-cost USD"
	case api.PausedByUnknownCost:
		return "since its cap cannot count a model with no price; p resumes"
	case api.PausedByRateLimit:
		return "by a rate limit until " + s.ResumesAt.Local().Format(time.TimeOnly) + "; p tries now"
	}
	return "by an error: " + s.Error
}

// unlisted counts the waiting items that a host has left out of its agents.
func (h *host) unlisted() int {
	if h.queue == nil || h.stale() {
		return 0
	}
	n := h.queue.Queued
	for i := range h.agents {
		if h.agents[i].State == lifecycle.Queued {
			n--
		}
	}
	return max(n, 0)
}

// queueHost is the host of the selected agent, or else the first.
func (c *console) queueHost() *host {
	if r, ok := c.selected(); ok {
		return r.host
	}
	return c.hosts[0]
}

func (c *console) togglePause(ctx context.Context) {
	h := c.queueHost()
	pause := h.queue == nil || h.queue.Paused == ""
	go c.guarded(func() {
		s, err := h.Client.SetQueue(ctx, supervisor.QueueSettings{Paused: &pause})
		state := "goes on"
		if s.Paused != "" {
			state = "is paused " + describePause(s)
		}
		c.post(ctx, func() { c.report("the queue"+c.onHost(h)+" "+state, err) })
	})()
}

func (c *console) retry(ctx context.Context, r row) {
	c.mode = &confirming{"queue " + c.label(r.key()) + " again, with the same prompt?", func() {
		c.start(ctx, r, "queueing", func() (string, error) {
			_, err := r.host.Client.RetryItems(ctx, r.Name)
			return "queued again", err
		})
	}}
}

// pageQueue lists every item, as the queue is when the key is pressed.
func (c *console) pageQueue(ctx context.Context) {
	h := c.queueHost()
	c.open(ctx, row{host: h}, &paging{title: "the queue" + c.onHost(h)}, func() ([]span, int, error) {
		listing, err := h.Client.ListQueue(ctx)
		width := 0
		for _, it := range listing.Items {
			width = max(width, len(it.Name))
		}
		text := []span{styled(bold, describeQueue(listing.QueueSummary))}
		for _, it := range listing.Items {
			state := cmp.Or(it.Detail, string(it.Outcome), string(it.State))
			text = append(text, styled(plain, fmt.Sprintf("%-*s  %-11s  %s", width, it.Name, state, it.Title)))
		}
		return text, 0, err
	})
}

// An itemDraft is what the operator has typed for a new item. All but the prompt is offered again for the next one.
type itemDraft struct{ prompt, command, check, dir string }

// addItem asks for each part of an item in turn. Escape at any of them adds nothing, and keeps the draft.
func (c *console) addItem(ctx context.Context) {
	h := c.queueHost()
	ask := func(label string, answer *string, next func()) func() {
		return func() {
			c.mode = &editing{label: label, text: *answer, done: func(text string, entered bool) {
				*answer = text
				if entered {
					next()
				}
			}}
		}
	}
	d := &h.draft
	next := ask("repository (empty for the current one): ", &d.dir, func() { c.submitItem(ctx, h) })
	next = ask("check (empty for none): ", &d.check, next)
	next = ask("command, such as claude: ", &d.command, next)
	ask("prompt of a new item"+c.onHost(h)+": ", &d.prompt, next)()
}

func (c *console) submitItem(ctx context.Context, h *host) {
	d := h.draft
	command, err := splitCommand(d.command)
	if err != nil {
		c.report("", err)
		return
	}
	var entry supervisor.QueueEntry
	entry.Spec.Prompt, entry.Spec.Command = d.prompt, command
	entry.Spec.Check = strings.TrimSpace(d.check)
	entry.Spec.Dir = strings.TrimSpace(d.dir)
	h.draft.prompt = ""
	c.report("adding…", nil)
	go c.guarded(func() {
		added, err := h.Client.AddToQueue(ctx, entry)
		c.post(ctx, func() {
			if err != nil {
				h.draft.prompt = cmp.Or(h.draft.prompt, d.prompt)
				c.report("", err)
				return
			}
			c.report("added "+c.label(agentKey{h, added[0].Name}), nil)
		})
	})()
}

// splitCommand splits a line at the spaces that are outside quotes. It expands nothing.
func splitCommand(text string) (words []string, err error) {
	var quote rune
	inWord := false
	for _, char := range text {
		if quote == 0 && unicode.IsSpace(char) {
			inWord = false
			continue
		}
		if !inWord {
			words = append(words, "")
			inWord = true
		}
		switch {
		case quote != 0 && char == quote:
			quote = 0
		case quote == 0 && (char == '\'' || char == '"'):
			quote = char
		default:
			words[len(words)-1] += string(char)
		}
	}
	switch {
	case quote != 0:
		return nil, errors.New("cannot add the item: a quote in its command is not closed; + brings it back")
	case len(words) == 0:
		return nil, errors.New("cannot add the item: it has no command; + brings it back")
	}
	return words, nil
}
