package tui

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/supervisor"
)

// A binding is a key command in the list of agents. Exactly one of its functions is set.
type binding struct {
	keys       []string
	help       string
	do         func(*console)
	onQueue    func(*console, context.Context)
	onAgent    func(*console, context.Context, row)
	onQuestion func(*console, context.Context)
}

func bindings() []binding {
	keys := strings.Fields
	return []binding{
		{keys: keys("Down j"), help: "select the next agent", do: func(c *console) { c.move(1) }},
		{keys: keys("Up k"), help: "select the one before", do: func(c *console) { c.move(-1) }},
		{keys: keys("PageDown"), help: "a page down", do: func(c *console) { c.move(c.page) }},
		{keys: keys("PageUp"), help: "a page up", do: func(c *console) { c.move(-c.page) }},
		{keys: keys("End G"), help: "select the last", do: func(c *console) { c.move(len(c.rows)) }},
		{keys: keys("Home g"), help: "select whichever agent is first", do: func(c *console) {
			c.at = 0
			c.chosen = agentKey{}
			c.arrange()
		}},
		{keys: keys("Enter a"), help: "attach; Ctrl-] comes back", onAgent: func(c *console, ctx context.Context, r row) {
			c.attach(ctx, r, false)
		}},
		{keys: keys("w"), help: "watch: attach read-only", onAgent: func(c *console, ctx context.Context, r row) {
			c.attach(ctx, r, true)
		}},
		{keys: keys("s"), help: "send a prompt", onAgent: (*console).compose},
		{
			keys:    keys("d"),
			help:    "answer a dialog: keys go to the agent until it closes, or Ctrl-]",
			onAgent: (*console).answer,
		},
		{keys: keys("y"), help: "allow the host that an agent asks for", onQuestion: func(c *console, ctx context.Context) {
			c.allow(ctx, false)
		}},
		{keys: keys("Y"), help: "allow it, and add it to the policy", onQuestion: func(c *console, ctx context.Context) {
			c.allow(ctx, true)
		}},
		{keys: keys("n"), help: "refuse it", onQuestion: (*console).decline},
		{keys: keys("o"), help: "open the result: the answer, the check and the cost", onAgent: (*console).openResult},
		{keys: keys("c"), help: "open the changes, as a diff", onAgent: (*console).openDiff},
		{keys: keys("u"), help: "undo its last change; asks first", onAgent: (*console).undo},
		{keys: keys("l"), help: "land its work, or see why that did not land; asks first", onAgent: (*console).land},
		{keys: keys("D"), help: "discard its work; shows what would be lost, and asks", onAgent: (*console).discard},
		{keys: keys("t"), help: "try an item of the queue again; asks first", onAgent: (*console).retry},
		{keys: keys("+"), help: "add an item to the queue", onQueue: (*console).addItem},
		{keys: keys("p"), help: "pause the queue, or let it go on", onQueue: (*console).togglePause},
		{keys: keys("Q"), help: "list the whole queue", onQueue: (*console).pageQueue},
		{keys: keys("v"), help: "view the receipt", onAgent: (*console).pageReceipt},
		{keys: keys("r"), help: "restart; asks first", onAgent: (*console).restart},
		{keys: keys("x"), help: "stop; asks first", onAgent: (*console).stop},
		{
			keys: keys("/"),
			help: "filter by name, host, role, state, branch, agent CLI or terminal back end",
			do:   (*console).editFilter,
		},
		{keys: keys("Escape"), help: "drop the filter", do: func(c *console) { c.setFilter("") }},
		{keys: keys("z"), help: "unfold the ended agents, or fold them away", do: (*console).toggleFold},
		{keys: keys("e"), help: "page through the events", do: (*console).pageEvents},
		{keys: keys("C-l"), help: "draw the screen again", do: func(c *console) { c.term.Sync() }},
		{keys: keys("? h"), help: "this help", do: (*console).pageHelp},
		{keys: keys("q C-c"), help: "quit; agents keep running", do: (*console).leave},
	}
}

const shortHelp = "a attach  s send  o result  c changes  d dialog  x stop  / find  ? help  q quit"

// reviewHelp takes its place on an agent that has work to review.
const reviewHelp = "o result  c changes  s send  u undo  l land  D discard  + add  ? help  q quit"

func (c *console) press(ctx context.Context, key string) {
	if e, ok := c.mode.(*editing); ok && c.pasting {
		e.paste(key)
	}
	// What is pasted is never a command.
	if c.pasting || key == "" {
		return
	}
	c.message = (span{})
	if c.mode != nil {
		c.mode.press(c, key)
		return
	}
	for _, b := range bindings() {
		if !slices.Contains(b.keys, key) {
			continue
		}
		if r, ok := c.selected(); b.do != nil {
			b.do(c)
		} else if b.onQueue != nil {
			b.onQueue(c, ctx)
		} else if b.onQuestion != nil {
			b.onQuestion(c, ctx)
		} else if ok {
			c.move(0)
			b.onAgent(c, ctx, r)
		}
	}
}

func (c *console) report(text string, err error) {
	c.message = styled(bold, text)
	if err != nil {
		c.message = styled(urgent, strings.TrimSuffix(err.Error()+"; "+hint.Of(err), "; "))
	}
}

// start runs a slow action on a run, and reports before and after.
// It acts on the run that was shown, so a run that has since replaced it is left alone.
func (c *console) start(ctx context.Context, r row, doing string, do func() (outcome string, err error)) {
	name := c.label(r.key())
	c.report(doing+" "+name+"…", nil)
	go c.guarded(func() {
		outcome, err := do()
		c.post(ctx, func() { c.report(name+": "+outcome, err) })
	})()
}

func (c *console) stop(ctx context.Context, r row) {
	c.mode = &confirming{fmt.Sprintf("stop %s, which is %s?", c.label(r.key()), r.State), func() {
		c.start(ctx, r, "stopping", func() (string, error) {
			st, err := r.host.Client.Stop(ctx, r.target(), lifecycle.DefaultGrace)
			return feed.Describe(st), err
		})
	}}
}

func (c *console) restart(ctx context.Context, r row) {
	c.mode = &confirming{fmt.Sprintf("restart %s, which is %s?", c.label(r.key()), r.State), func() {
		c.start(ctx, r, "restarting", func() (string, error) {
			st, err := r.host.Client.Restart(ctx, r.target(), supervisor.Restarting{Grace: lifecycle.DefaultGrace})
			return fmt.Sprintf("generation %d is %s", st.Generation, feed.Describe(st)), err
		})
	}}
}

// compose lets the operator write a prompt. A prompt that was abandoned or not delivered is kept as a draft.
func (c *console) compose(ctx context.Context, r row) {
	c.mode = &editing{label: "send to " + c.label(r.key()) + ": ", text: c.drafts[r.key()],
		done: func(text string, entered bool) {
			c.drafts[r.key()] = text
			if !entered || text == "" {
				return
			}
			delete(c.drafts, r.key())
			c.start(ctx, r, "sending to", func() (string, error) {
				result, err := r.host.Client.Send(ctx, supervisor.Prompt{Target: r.target(), Text: text})
				verdict := "the prompt was " + strings.ReplaceAll(string(result.Verdict), "_", " ")
				if err == nil && !result.Verdict.OK() && result.Verdict != supervisor.VerdictQueued {
					err = fmt.Errorf("%s: %s: %s", r.Name, verdict, result.Reason)
				}
				if err != nil {
					c.post(ctx, func() { c.drafts[r.key()] = text })
				}
				return verdict, err
			})
		}}
}

func (c *console) attach(ctx context.Context, r row, readOnly bool) {
	if r.host.stale() {
		c.report("", fmt.Errorf("cannot attach: %w", r.host.err))
		return
	}
	c.attached.Set(true)
	defer c.attached.Set(false)
	err := c.term.Suspend()
	if err == nil {
		err = r.host.Client.Attach(ctx, r.target(), adapters.Terminal{
			In:       os.Stdin,
			Out:      os.Stdout,
			ReadOnly: readOnly,
			Name:     c.label(r.key()),
		})
		c.quit = c.term.Resume() != nil
	}
	c.term.invalidate()
	c.report("", err)
}

func (c *console) setFilter(text string) {
	c.filter = text
	c.arrange()
}

func (c *console) editFilter() {
	c.mode = &editing{label: "filter: ", text: c.filter, changed: c.setFilter, done: func(_ string, entered bool) {
		if !entered {
			c.setFilter("")
		}
	}}
}
