package turn

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/term/escape"
)

const (
	// transcriptLimit leaves room for a secret that lies across the end of an answer.
	transcriptLimit = run.MaxTurnText + 64<<10
	// widestMove bounds a move of the cursor.
	widestMove = 500
	// wrapWidth is the length from which a line editor may draw a line in pieces.
	wrapWidth = 40
)

// A transcript turns a program's output into the lines that it printed. It follows the cursor only within a line,
// so a progress bar leaves its last state, and a program that draws a whole screen leaves all that it drew.
type transcript struct {
	lexer escape.Lexer[[]byte]
	// lines are the finished lines, and cut means that there were more.
	lines []byte
	cut   bool
	// line is the unfinished line, and cursor an offset in it. What is written there replaces the rest of the line.
	line   []byte
	cursor int
	// prompt is what stood in front of the cursor when the turn began.
	prompt string
}

// restart begins the transcript of a turn.
func (t *transcript) restart() {
	t.prompt = string(t.line[:t.cursor])
	t.lines, t.cut = nil, false
}

// write takes output. Unless keep is set, it follows only the last line.
func (t *transcript) write(p []byte, keep bool) {
	keep = keep && !t.cut
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 && !keep {
		t.lexer = escape.Lexer[[]byte]{}
		t.line, t.cursor = t.line[:0], 0
		p = p[i+1:]
	}
	t.lexer.Feed(p, t.text, t.sequence)
}

func (t *transcript) text(p []byte) {
	for _, c := range p {
		switch {
		case c == '\n':
			t.endLine()
		case c == '\r':
			t.cursor = 0
		case c == '\b':
			t.left(1)
		case c < ' ' && c != '\t' || c == 0x7f:
		case t.cursor < transcriptLimit:
			t.line = append(t.line[:t.cursor], c)
			t.cursor++
		}
	}
}

func (t *transcript) endLine() {
	if !t.cut {
		t.lines = append(append(t.lines, t.line...), '\n')
		t.cut = len(t.lines) > transcriptLimit
	}
	t.line, t.cursor = t.line[:0], 0
}

func (t *transcript) sequence(seq []byte) {
	if len(seq) < 3 || seq[1] != '[' {
		return
	}
	n, _ := strconv.Atoi(string(seq[2 : len(seq)-1]))
	count := min(max(n, 1), widestMove)
	switch seq[len(seq)-1] {
	case 'C':
		t.right(count)
	case 'D':
		t.left(count)
	case 'G':
		t.cursor = 0
		t.right(count - 1)
	case 'K':
		if n == 2 {
			t.cursor = 0
		}
		t.line = t.line[:t.cursor]
	case 'H', 'f':
		if len(t.line) > 0 {
			t.endLine()
		}
	}
}

func (t *transcript) left(n int) {
	for range n {
		_, size := utf8.DecodeLastRune(t.line[:t.cursor])
		t.cursor -= size
	}
}

func (t *transcript) right(n int) {
	for ; n > 0 && t.cursor < transcriptLimit; n-- {
		if t.cursor == len(t.line) {
			t.line = append(t.line, ' ')
		}
		_, size := utf8.DecodeRune(t.line[t.cursor:])
		t.cursor += size
	}
}

// answer returns what was printed since the restart, and forgets it. It leaves out the echo of typed. If the
// program is waiting for input, it also leaves out its prompt.
func (t *transcript) answer(typed string, waiting bool) (text string, cut bool) {
	last := string(t.line)
	switch rest, samePrompt := strings.CutSuffix(last, t.prompt); {
	case t.cut:
		last = ""
	case waiting && samePrompt:
		last = rest
	case waiting:
		last = ""
	}
	text, cut = string(t.lines)+last, t.cut
	t.lines, t.cut = nil, false
	text = withoutEcho(strings.TrimPrefix(text, t.prompt), typed, t.prompt)
	return strings.TrimRight(strings.TrimLeft(text, "\n"), " \n"), cut
}

// withoutEcho removes each typed line once, in order. A program that reads line by line prints between them.
func withoutEcho(output, typed, prompt string) string {
	var pending []string
	for line := range strings.Lines(strings.TrimSpace(typed)) {
		pending = append(pending, strings.Join(strings.Fields(line), " "))
	}
	var kept strings.Builder
	for line := range strings.Lines(output) {
		if len(pending) > 0 && echoes(strings.TrimPrefix(line, prompt), pending[0]) {
			pending = pending[1:]
			continue
		}
		kept.WriteString(line)
	}
	return kept.String()
}

// echoes reports whether a line of output is the typed line, perhaps behind a mark such as "...", or is the last
// piece of a long one.
func echoes(line, typed string) bool {
	line = strings.Join(strings.Fields(line), " ")
	if mark, found := strings.CutSuffix(line, typed); found {
		return !strings.ContainsFunc(mark, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
	}
	return len(typed) > wrapWidth && line != "" && strings.HasSuffix(typed, line)
}
