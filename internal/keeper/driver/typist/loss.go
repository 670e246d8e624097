package typist

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
)

// A generic program reports nothing, so only its echo can show that it lost a part of a
// prompt. This file finds such a gap. A box may also hide text that it holds, so a gap counts
// only if nothing explains it: a label, a mark such as "…", or a box that is full and scrolls.

// gap names the part of a prompt that its echo lacks, or is empty.
type gap string

const (
	gapStart  gap = "start"
	gapMiddle gap = "middle"
	gapEnd    gap = "end"
	// gapSomewhere is for an echo too long to keep, which is known only to be shorter than the prompt.
	gapSomewhere gap = "start or the middle"
)

const (
	// leastMatch is how many characters make a part of the screen an echo, and not chance.
	leastMatch = 5
	// narrowestBox is the least width of a box that is taken to scroll.
	narrowestBox = 20
	// marginSlack is how many columns of a row may go to a prompt or a border.
	marginSlack = 8
)

// styling is an escape sequence that moves no cursor and erases nothing.
var styling = lazy.Regexp(`\x1b\[(?:[\d;:]*m|\?(?:25|2026)[hl])`)

// checkEcho fails if a generic program shows that it has lost some of the text,
// which was typed when it had written this much. A gap gets time to be filled.
func (a *attempt) checkEcho(ctx context.Context, text string, written int64) error {
	if a.profile.Input.PartialEcho {
		return nil
	}
	var lacks gap
	measure := func() {
		output, now := a.outputSince(written)
		lacks = typing{
			text: text, before: a.before.Screen, after: a.echo.screen, row: a.echo.row,
			output: output, written: now - written,
		}.gap()
	}
	measure()
	if lacks == "" {
		return nil
	}
	poll(ctx, screenLag, func() bool {
		if !a.look(ctx) {
			return false
		}
		a.echo = findEcho(a.text, a.before.Screen, a.view.Screen)
		measure()
		rested := time.Since(a.view.LastOutput)
		return a.blocked() || lacks == "" && rested >= screenLag || rested >= gapPatience
	})
	switch {
	case a.blocked():
		return errDialog
	case lacks != "":
		err := fmt.Errorf("the agent's input box lacks the %s of the prompt, so Enter was not pressed", lacks)
		return hint.With(err,
			"look with belay read, and clear the box with belay keys NAME C-e C-u; "+
				"if it only hides that part, set partial_echo in the agent's profile")
	}
	return nil
}

// outputSince returns the end of the output since written, and the count of bytes that it goes up to.
func (a *attempt) outputSince(written int64) (output string, upTo int64) {
	before, _ := a.observer.Glance()
	output = a.observer.OutputSince(written)
	return output, max(before.Written, written+int64(len(output)))
}

// typing is what is known of one text's way into a box.
type typing struct {
	text          string
	before, after adapters.Screen
	// row is the one of after in which the echo ends.
	row int
	// output is the end of what the program has written meanwhile, which was written bytes in all.
	output  string
	written int64
}

// gap returns the part of the text that the program shows to be missing.
func (t typing) gap() gap {
	want := newInk(t.text)
	if strings.Contains(inkOf(scrub.Text(t.output)), want.marks) {
		return ""
	}
	// A program that only appends cannot hide anything, and its output holds even what has left the screen.
	plain := strings.ReplaceAll(styling().ReplaceAllString(t.output, ""), "\r\n", "\n")
	appends := !strings.ContainsAny(plain, "\x1b\r\b")
	switch {
	case appends && t.written == int64(len(t.output)):
		return want.gapIn(display{rows: strings.Split(plain, "\n"), opens: func(y int) bool { return y == 0 }})
	case appends && t.written < int64(len(strings.TrimSpace(t.text))-strings.Count(t.text, "\n")) &&
		strings.Contains(want.marks, inkOf(plain)):
		return gapSomewhere
	case t.row < 0:
		return ""
	}
	return want.gapIn(t.screen())
}

// screen returns the rows down to the echo's last, without the program's prompt.
func (t typing) screen() display {
	prompt := bare(row(t.before, inputRow(t.before)))
	d := display{scrolls: true}
	var prompted []bool
	for y := range t.row + 1 {
		rest, found := strings.CutPrefix(bare(row(t.after, y)), prompt)
		d.rows = append(d.rows, strings.TrimSpace(rest))
		prompted = append(prompted, found)
	}
	d.opens = func(y int) bool {
		if y == 0 { // with no prompt to go by, the start may be above the screen
			return prompted[0] && prompt != ""
		}
		// A new row above it would be a note such as "3 more lines".
		return prompted[y] && (d.rows[y-1] == "" || slices.Contains(t.before.Lines, row(t.after, y-1)))
	}
	return d
}

// display is rows that end with an echo.
type display struct {
	rows []string
	// opens reports whether the box begins with a row.
	opens func(y int) bool
	// scrolls means that the program redraws, and so may show only as much as fits.
	scrolls bool
}

// ink is a text as any screen shows it, wherever it wraps and whatever frames it.
type ink struct {
	text  string
	marks string
	// offsets has, for each byte of marks, its place in text.
	offsets []int
}

func isInk(c rune) bool {
	if c < utf8.RuneSelf {
		return c > ' ' && c <= '~' && c != '|'
	}
	frame := c >= '─' && c <= '▟'
	return !frame && c != utf8.RuneError && unicode.In(c, unicode.L, unicode.N, unicode.P, unicode.S)
}

func inkOf(text string) string { return newInk(text).marks }

func newInk(text string) ink {
	k := ink{text: norm.NFC.String(text)}
	var marks strings.Builder
	for at, c := range k.text {
		if isInk(c) {
			marks.WriteRune(c)
			for i := range utf8.RuneLen(c) {
				k.offsets = append(k.offsets, at+i)
			}
		}
	}
	k.marks = marks.String()
	return k
}

// gapIn looks for the echo in a display: as one piece of the text, or as pieces that were not neighbours.
func (k ink) gapIn(d display) gap {
	var shown string
	starts := make([]int, len(d.rows)) // where each row begins in shown
	for y, text := range d.rows {
		starts[y] = len(shown)
		shown += inkOf(text)
	}
	if strings.Contains(shown, k.marks) {
		return ""
	}
	for y, start := range starts {
		echo, rows := shown[start:], d.rows[y:]
		switch {
		case len(echo) < leastMatch || rows[0] == "" || !d.opens(y):
		case strings.HasSuffix(k.marks, echo):
			return unless(d.scrolls && k.scrolledTo(len(k.marks)-len(echo), rows), gapStart)
		case strings.Contains(k.marks, echo):
			return unless(d.scrolls && k.clipped(echo, rows), gapEnd)
		}
	}
	matched := commonSuffix(shown, k.marks)
	switch {
	case matched >= leastMatch && k.foundBefore(shown[:len(shown)-matched], len(k.marks)-matched):
		return gapMiddle
	case matched < len(shown) && len(shown) >= narrowestBox && strings.Contains(k.marks, shown):
		// The echo fills the screen, and breaks off.
		return unless(d.scrolls && k.clipped(shown, d.rows), gapEnd)
	}
	return ""
}

func unless(explained bool, g gap) gap {
	if explained {
		return ""
	}
	return g
}

// foundBefore reports whether shown ends with a piece of the text that comes before its mark number limit.
func (k ink) foundBefore(shown string, limit int) bool {
	// A short piece counts only if the text starts with it.
	const long = 3 * leastMatch
	for n := leastMatch; n <= min(len(shown), long, limit-1); n++ {
		if strings.HasPrefix(k.marks, shown[len(shown)-n:]) {
			return true
		}
	}
	return len(shown) >= long && strings.Contains(k.marks[:limit], shown[len(shown)-long:])
}

// clipped reports whether an echo that breaks off does so where a full box would: with a line, or a row.
func (k ink) clipped(echo string, rows []string) bool {
	end := strings.Index(k.marks, echo) + len(echo)
	return strings.Contains(k.text[k.offsets[end-1]:k.offsets[end]], "\n") || lastIsFull(rows)
}

// scrolledTo reports whether rows that begin at the text's mark number first are what a full box would show.
func (k ink) scrolledTo(first int, rows []string) bool {
	start := k.offsets[first]
	column := start - strings.LastIndexByte(k.text[:start], '\n') - 1
	if inkOf(k.text[start-column:start]) == "" || lastIsFull(rows) {
		return true
	}
	// The box hides whole rows.
	if width := k.rowWidth(first, rows); width > 0 && oneColumnEach(k.text[start-column:start]) {
		return (column+marginSlack)%width <= 2*marginSlack
	}
	return column >= narrowestBox
}

// rowWidth returns how many characters fill a row, or 0 if the rows may wrap between words. The width
// shows in a row that begins and ends in the middle of a word, or in many rows that are all as long.
func (k ink) rowWidth(first int, rows []string) int {
	const many = 8
	inWord := func(mark int) bool { return k.offsets[mark] == k.offsets[mark-1]+1 }
	var widths []int
	from := first + len(inkOf(rows[0]))
	for _, text := range rows[1:] {
		to := from + len(inkOf(text))
		if to == len(k.offsets) || !oneColumnEach(k.text[k.offsets[first]:k.offsets[to]]) {
			break
		}
		width := k.offsets[to] - k.offsets[from]
		if inWord(from) && inWord(to) {
			return width
		}
		widths = append(widths, width)
		from = to
	}
	if len(widths) >= many && slices.Min(widths) == slices.Max(widths) {
		return widths[0]
	}
	return 0
}

// lastIsFull reports whether the last row is about as wide as any, as when a box shows all that fits.
func lastIsFull(rows []string) bool {
	widest := narrowestBox + marginSlack
	for _, text := range rows {
		widest = max(widest, utf8.RuneCountInString(text))
	}
	return utf8.RuneCountInString(rows[len(rows)-1]) >= widest-marginSlack
}

// oneColumnEach reports whether each byte of a text takes one column of a line.
func oneColumnEach(text string) bool {
	return !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' })
}

func commonSuffix(a, b string) (n int) {
	for n < min(len(a), len(b)) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}
