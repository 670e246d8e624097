package typist

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/adapters"
)

// A painter is how a program shows the text in its box. It returns the box's lines.
type painter func(text string) []string

func hardWrap(text string, width int) []string {
	return strings.Split(ansi.Hardwrap(text, width, true), "\n")
}

func wordWrap(text string) []string { return strings.Split(ansi.Wrap(text, 70, ""), "\n") }

func lastOf(lines []string, n int) []string { return lines[max(0, len(lines)-n):] }

// prefixed puts the prompt before the first line, and rest before the others.
func prefixed(rest string, lines []string) []string {
	for i := range lines {
		lines[i] = rest + lines[i]
	}
	lines[0] = "> " + strings.TrimPrefix(lines[0], rest)
	return lines
}

func whole(text string) []string { return strings.Split("> "+text, "\n") }

// shown returns what belay sees when a program is sent one text and paints another.
func shown(sent string, lines []string, redraws bool) typing {
	output := strings.TrimPrefix(strings.Join(lines, "\r\n"), "> ")
	if redraws {
		output = "\r\x1b[J" + strings.Join(lines, "\r\n")
	}
	history := []string{"welcome", "an answer"}
	rows := lastOf(slices.Concat(history, hardWrap(strings.Join(lines, "\n"), adapters.Cols)), adapters.Rows)
	before, after := screen(strings.Join(history, "\n")+"\n> ▌"), screen(strings.Join(rows, "\n")+"▌")
	return typing{
		text: sent, before: before, after: after, row: findEcho(sent, before, after).row,
		output: output[max(0, len(output)-8<<10):], written: int64(len(output)),
	}
}

// prose returns words of about this many bytes, with a line break now and then if lines is set.
func prose(random *rand.Rand, size int, lines bool) string {
	words := strings.Fields("fix the failing test, then run make check (twice) and tell me why it broke: " +
		"cart.go has a bug")
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(words[random.IntN(len(words))])
		if lines && random.IntN(12) == 0 {
			text.WriteByte('\n')
		} else {
			text.WriteByte(' ')
		}
	}
	return strings.TrimSpace(text.String())
}

func flat(text string) string { return strings.ReplaceAll(text, "\n", " ") }

func TestABoxThatHidesTextHasNotLostIt(t *testing.T) {
	head := func(text string, n int) string { return flat(text[:min(n, len(text))]) }
	end := func(text string, n int) string { return flat(text[max(0, len(text)-n):]) }
	marked := map[string]painter{
		"all of it":           whole,
		"a label":             func(s string) []string { return whole(fmt.Sprintf("[pasted %d bytes]", len(s))) },
		"stars":               func(s string) []string { return whole(strings.Repeat("*", min(len(s), 80))) },
		"a mark at the start": func(s string) []string { return whole("…" + end(s, 300)) },
		"a mark at the end":   func(s string) []string { return whole(head(s, 300) + "...") },
		"a fold":              func(s string) []string { return whole(head(s, 40) + " [more] " + end(s, 40)) },
		"continuation marks":  func(s string) []string { return prefixed("... ", strings.Split(s, "\n")) },
		"a prompt a line":     func(s string) []string { return prefixed("> ", strings.Split(s, "\n")) },
		"marks for newlines":  func(s string) []string { return whole(strings.ReplaceAll(s, "\n", "↵")) },
		"wrapped words":       func(s string) []string { return prefixed("  ", wordWrap(s)) },
		"a note above":        func(s string) []string { return append([]string{"(more)"}, whole(end(s, 300))...) },
	}
	scrolling := map[string]painter{
		"one row that scrolls":   func(s string) []string { return whole(end(s, 60)) },
		"one row that is cut":    func(s string) []string { return whole(head(s, 60)) },
		"the last line":          func(s string) []string { return whole(s[strings.LastIndex(s, "\n")+1:]) },
		"the first line":         func(s string) []string { return whole(strings.Split(s, "\n")[0]) },
		"five rows":              func(s string) []string { return prefixed("  ", lastOf(hardWrap(s, 76), 5)) },
		"twenty rows":            func(s string) []string { return prefixed("  ", lastOf(hardWrap(s, 100), 20)) },
		"as much as fills three": func(s string) []string { return prefixed("  ", hardWrap(end(s, 3*80), 80)) },
		"rows of words": func(s string) []string {
			return prefixed("  ", lastOf(wordWrap(s), 6))
		},
	}
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 100 {
		text := prose(random, []int{10, 150, 2000, 6000, 20000}[i%5], i%2 == 0)
		check := func(painters map[string]painter, redraws bool) {
			for name, paint := range painters {
				if gap := shown(text, paint(text), redraws).gap(); gap != "" {
					t.Errorf("%s, redrawn %t: text %d is taken to lack the %s", name, redraws, i, gap)
				}
			}
		}
		check(marked, false)
		check(marked, true)
		check(scrolling, true)
	}
}

func TestAnEchoThatLacksTextIsFound(t *testing.T) {
	var numbered []string
	for i := range 4000 {
		numbered = append(numbered, fmt.Sprintf("w%03d", i))
	}
	line, lines := strings.Join(numbered[:400], " "), prose(rand.New(rand.NewPCG(2, 2)), 1500, true)
	tall, huge := strings.Join(numbered[:300], "\n"), strings.Join(numbered, " ")
	russian := "исправь тест и расскажи почему"
	for name, c := range map[string]struct {
		sent, kept string
		want       gap
		// offScreen means that the gap is seen only if the program does not redraw.
		offScreen bool
	}{
		"the start":             {sent: line, kept: line[500:], want: gapStart},
		"the middle":            {sent: line, kept: line[:700] + line[1200:], want: gapMiddle},
		"the end":               {sent: line, kept: line[:1499], want: gapEnd},
		"one byte":              {sent: line, kept: line[:701] + line[702:], want: gapMiddle},
		"the last byte":         {sent: line, kept: line[:len(line)-1], want: gapEnd},
		"two pieces":            {sent: line, kept: line[:300] + line[400:900] + line[1000:], want: gapMiddle},
		"both ends":             {sent: line, kept: line[100:1499], want: gapEnd},
		"the start of lines":    {sent: lines, kept: lines[7:], want: gapStart},
		"the middle of lines":   {sent: lines, kept: lines[:500] + lines[1000:], want: gapMiddle},
		"a short start":         {sent: "do not delete it", kept: "delete it", want: gapStart},
		"a short middle":        {sent: "please do not delete it", kept: "please do delete it", want: gapMiddle},
		"a short end":           {sent: "delete all but one", kept: "delete all", want: gapEnd},
		"another script":        {sent: russian, kept: "исправь расскажи почему", want: gapMiddle},
		"above the screen":      {sent: tall, kept: tall[500:], want: gapStart, offScreen: true},
		"more than is kept":     {sent: huge, kept: huge[500:], want: gapSomewhere, offScreen: true},
		"the end of a long one": {sent: huge, kept: huge[:4096], want: gapEnd},
	} {
		for _, redraws := range []bool{false, true} {
			if got := shown(c.sent, whole(c.kept), redraws).gap(); got != c.want && (!redraws || !c.offScreen) {
				t.Errorf("%s, redrawn %t: the gap is %q, want %q", name, redraws, got, c.want)
			}
		}
	}
}
