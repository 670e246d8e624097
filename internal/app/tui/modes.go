package tui

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// A mode receives the keys instead of the list of agents, until it sets console.mode to nil.
type mode interface {
	press(c *console, key string)
	footer(cols int) line
}

// confirming asks a question. Any key but y means no.
type confirming struct {
	question string
	yes      func()
}

func (m *confirming) press(c *console, key string) {
	c.mode = nil
	if key == "y" || key == "Y" {
		m.yes()
	}
}

func (m *confirming) footer(int) line { return line{styled(urgent, m.question+" y/n")} }

// editing is a line of text that grows and shrinks at its end.
type editing struct {
	label, text string
	changed     func(text string)
	done        func(text string, entered bool)
}

func (m *editing) press(c *console, key string) {
	switch key {
	case "Enter", "C-j", "Escape", "C-c":
		c.mode = nil
		m.done(m.text, key == "Enter" || key == "C-j")
	case "Backspace":
		_, size := utf8.DecodeLastRuneInString(m.text)
		m.set(m.text[:len(m.text)-size])
	case "C-w":
		m.set(m.text[:strings.LastIndexAny(strings.TrimRight(m.text, " \n"), " \n")+1])
	case "C-u":
		m.set("")
	default:
		m.paste(key)
	}
}

func (m *editing) paste(key string) {
	switch {
	case key == "Enter" || key == "C-j":
		m.set(m.text + "\n")
	case key == "Tab":
		m.set(m.text + "\t")
	case utf8.RuneCountInString(key) == 1:
		m.set(m.text + key)
	}
}

func (m *editing) set(text string) {
	m.text = text
	if m.changed != nil {
		m.changed(text)
	}
}

func (m *editing) footer(cols int) line {
	label := styled(bold, m.label)
	room := max(cols-label.width()-1, 1)
	end := strings.ToValidUTF8(m.text[max(0, len(m.text)-utf8.UTFMax*room):], "")
	text := styled(plain, strings.ReplaceAll(end, "\n", "¶"))
	for text.width() > room {
		_, size := utf8.DecodeRuneInString(text.text)
		text.text = text.text[size:]
	}
	return line{label, text, styled(inverse, " ")}
}

// answering passes keys to one run, in order, and ends when its dialog does.
type answering struct {
	row
	label string
	keys  chan string
}

const maxQueuedKeys = 64

func (c *console) answer(ctx context.Context, r row) {
	if r.State != lifecycle.Blocked && r.State != lifecycle.Unknown && !r.Inferred {
		c.report("", fmt.Errorf("%s shows no dialog: it is %s; Enter attaches", r.Name, r.State))
		return
	}
	m := &answering{r, c.label(r.key()), make(chan string, maxQueuedKeys)}
	c.mode = m
	go c.guarded(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case key, more := <-m.keys:
				if !more {
					return
				}
				if err := r.host.Client.Keys(ctx, r.target(), key); err != nil {
					c.post(ctx, func() { m.leave(c, "", err) })
					return
				}
			}
		}
	})()
}

func (m *answering) press(c *console, key string) {
	switch {
	case key == "C-]":
		m.leave(c, "", nil)
	case len(m.keys) == maxQueuedKeys:
		m.leave(c, "", errors.New(m.label+" takes no keys"))
	default:
		m.keys <- key
	}
}

func (m *answering) leave(c *console, why string, err error) {
	c.report(why, err)
	if c.mode == mode(m) {
		c.mode = nil
		close(m.keys)
	}
}

// check leaves the mode once the run has changed or gone, so that no key meant for the dialog goes elsewhere.
func (m *answering) check(c *console) {
	i := slices.IndexFunc(m.host.agents, func(st supervisor.Status) bool {
		return st.Name == m.Name && st.Generation == m.Generation
	})
	if r, ok := c.selected(); i < 0 || !ok || r.key() != m.key() {
		m.leave(c, "", nil)
	} else if now := m.host.agents[i].State; now == lifecycle.Ended ||
		m.State == lifecycle.Blocked && now != lifecycle.Blocked {
		m.leave(c, m.label+" is now "+string(now), nil)
	}
}

func (m *answering) footer(int) line {
	return line{styled(urgent, "your keys go to "+m.label), styled(plain, "; Ctrl-] comes back")}
}
