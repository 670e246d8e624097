package tui

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/feed"
)

// maxHostWarnings is how many hosts that do not answer get a line of their own.
const maxHostWarnings = 3

// frame is the whole screen.
func (c *console) frame(cols, rows int, now time.Time) []line {
	head := c.header()
	foot := c.footer(cols)
	room := max(0, rows-len(head)-len(foot))
	var body []line
	switch m := c.mode.(type) {
	case *paging:
		body = m.body(cols, room)
	case *answering:
		body = c.pane(cols, room)
	default:
		body = c.overview(cols, room, now)
	}
	return fitHeight(rows, slices.Concat(head, fitHeight(room, body), foot))
}

// fitHeight cuts or pads lines to a height.
func fitHeight(height int, lines []line) []line {
	return append(lines, make([]line, max(0, height-len(lines)))...)[:height]
}

func rule(cols int, title string) line {
	s := styled(bold, " "+title+" ")
	return line{styled(faint, "─"), s, span{strings.Repeat("─", max(0, cols-s.width()-1)), faint}}
}

func (c *console) header() []line {
	var agents, needAttention, unread int
	var warnings []line
	states := map[lifecycle.State]int{}
	for _, h := range c.hosts {
		if h.stale() {
			warnings = append(warnings, line{styled(urgent, c.describeLoss(h))})
			continue
		} else if !h.answered {
			warnings = append(warnings, line{styled(faint, "connecting to "+h.Name+"…")})
		}
		agents += h.unlisted()
		for i, st := range h.agents {
			agents++
			if (row{h, &h.agents[i]}).unread() {
				unread++
			}
			if (row{h, &h.agents[i]}).needsPerson() {
				needAttention++
			} else {
				states[st.State]++
			}
		}
	}
	title := line{styled(bold, "belay  "), styled(plain, counted(agents, "agent", "agents"))}
	if needAttention > 0 {
		title = append(title, styled(plain, "  "),
			styled(urgent.Reverse(true), " "+counted(needAttention, "needs", "need")+" you "))
	}
	if unread > 0 {
		title = append(title, styled(bold, fmt.Sprintf("  %d unread", unread)))
	}
	if c.filter != "" {
		title = append(title, styled(waiting, fmt.Sprintf("  /%s shows %d", c.filter, len(c.rows))))
	}
	for _, state := range lifecycle.States {
		if n := states[state]; n > 0 {
			title = append(title, styled(plain, fmt.Sprintf("  %d %s", n, state)))
		}
	}
	if more := len(warnings) - maxHostWarnings; more > 1 {
		warnings = append(warnings[:maxHostWarnings],
			line{styled(urgent, fmt.Sprintf("and %d more hosts do not answer", more))})
	}
	return slices.Concat([]line{title}, c.queueLines(), warnings)
}

func (c *console) describeLoss(h *host) string {
	if h.shutDown {
		return h.Name + " was shut down"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s is unreachable: %v; %s", h.Name, h.err, hint.Of(h.err)), "; ")
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}

func (c *console) footer(cols int) []line {
	keys := line{styled(faint, shortHelp)}
	if r, ok := c.selected(); ok && r.State == lifecycle.Ended && r.Work != nil {
		keys = line{styled(faint, reviewHelp)}
	}
	if c.mode != nil {
		keys = c.mode.footer(cols)
	}
	if c.message.text == "" {
		return append(c.questionLines(cols), keys)
	}
	message := c.message.wrap(cols)
	return slices.Concat(message[:min(len(message), 3)], c.questionLines(cols), []line{keys})
}

// overview is the list, the preview and the feed. The list gets up to half of the room.
func (c *console) overview(cols, room int, now time.Time) []line {
	c.page = max(1, min(len(c.rows), room/2-1))
	c.scroll = max(0, min(c.scroll, c.at, len(c.rows)-c.page), c.at-c.page+1)
	list := c.table(cols, c.scroll, c.page, now)
	for _, h := range c.hosts {
		if n := h.unlisted(); n > 0 {
			text := fmt.Sprintf("  %d more are queued%s; Q lists them", n, c.onHost(h))
			list = append(list, line{styled(faint, text)})
		}
	}
	if c.folded > 0 {
		text := "  " + counted(c.folded, "ended agent is", "ended agents are") + " folded away; z unfolds"
		list = append(list, line{styled(faint, text)})
	} else if len(c.rows) == 0 && c.filter != "" {
		list = append(list, line{styled(plain, "  no agent matches; Escape drops the filter")})
	} else if len(c.rows) == 0 && slices.ContainsFunc(c.hosts, func(h *host) bool { return h.answered }) {
		const advice = "  no agents; start one with belay spawn NAME -- COMMAND, or queue one with +"
		list = append(list, line{styled(plain, advice)})
	}
	room = max(0, room-len(list))
	feedHeight := min(room/3, 9)
	return slices.Concat(list, fitHeight(room-feedHeight, c.pane(cols, room-feedHeight)), c.feed(cols, feedHeight))
}

// pane draws the selected run: its state, any problems, and the bottom of its screen.
func (c *console) pane(cols, height int) []line {
	r, ok := c.selected()
	if !ok {
		return nil
	}
	lines := []line{rule(cols, c.titleOf(r))}
	problems := []string{r.Error, r.Hint}
	if r.WaitsFor != "" {
		lines = append(lines, styled(plain, r.WaitsFor).wrap(cols)...)
	}
	if a := r.attempt(); a != nil && a.result != nil {
		problems = append(problems, a.result.Error+"; l shows more")
	}
	if p := r.Policy; p != nil && len(p.Wider) > 0 {
		problems = append(problems, "its policy's files ask for more; see belay status "+r.Name)
	} else if p != nil {
		problems = append(problems, p.Error)
	}
	for _, text := range problems {
		if text != "" {
			lines = append(lines, styled(urgent, text).wrap(cols)...)
		}
	}
	screen := c.preview.screen.Lines
	if c.preview.err != nil {
		lines = append(lines, line{styled(faint, c.preview.err.Error())})
	}
	if len(screen) == 0 {
		screen = r.LastLines
	}
	room := max(0, height-len(lines))
	if len(screen) > room { // every row counts
		screen = slices.DeleteFunc(slices.Clone(screen), func(text string) bool { return text == "" })
	}
	return append(lines, c.foot(screen, cols, room)...)
}

// foot draws the bottom of a screen, and marks what it cuts.
// While a dialog is being answered it wraps lines instead, because the end of a command may be what matters.
func (c *console) foot(screen []string, cols, height int) (lines []line) {
	_, whole := c.mode.(*answering)
	for _, text := range screen {
		if s := styled(plain, text); s.width() <= cols {
			lines = append(lines, line{s})
		} else if whole {
			lines = append(lines, s.wrap(cols)...)
		} else {
			lines = append(lines, line{s.fit(cols)})
		}
	}
	if above := len(lines) - height; above > 0 {
		lines = lines[above:]
		if whole && height > 1 {
			lines[0] = line{styled(urgent, fmt.Sprintf("%d more lines above; attach to see them", above+1))}
		}
	}
	return lines
}

func (c *console) titleOf(r row) string {
	parts := []string{c.label(r.key()) + ": " + feed.Describe(*r.Status)}
	if len(c.rows) > c.page {
		parts[0] = fmt.Sprintf("%d/%d  %s", c.at+1, len(c.rows), parts[0])
	}
	if minutes := r.Budget.SessionMinutes; minutes > 0 {
		parts = append(parts, fmt.Sprintf("budget %g min", minutes))
	}
	if messages := r.Budget.MessagesPerHour; messages > 0 {
		parts = append(parts, fmt.Sprintf("%d messages/h", messages))
	}
	parts = append(parts, r.Harness, r.Role, r.Substrate)
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

func (c *console) feed(cols, height int) []line {
	if height < 2 {
		return nil
	}
	lines := []line{rule(cols, "events")}
	for _, e := range c.events[max(0, len(c.events)-height+1):] {
		shown := c.entryOf(e)
		lines = append(lines, line{shown.label, styled(plain, "  "), shown.text})
	}
	return lines
}

func (c *console) entryOf(e event) entry {
	return entry{
		styled(faint, e.Time.Local().Format(time.TimeOnly)), styled(plain, c.label(agentKey{e.host, e.Agent})+"  "+e.Text),
	}
}
