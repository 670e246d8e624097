package escape

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
)

// StatusQuery asks whether the terminal takes OSC 7501 reports. The answer is the query again.
const StatusQuery = "\x1b]7501;?\a"

// Report is an OSC 7501 status report.
type Report struct{ State, Kind, Message string }

// Output follows what an agent writes to its terminal.
type Output struct {
	Title  string
	Report Report
	// Paste means that bracketed paste is on, and CursorKeys that arrows are sent as SS3.
	Paste, CursorKeys bool

	lexer Lexer[[]byte]
}

// News is what one Feed found.
type News struct{ Title, Report, Mode, Query bool }

// Feed reads more output.
func (o *Output) Feed(p []byte) (n News) {
	o.lexer.Feed(p, func([]byte) {}, func(seq []byte) {
		intro, body := seq[1], seq[2:]
		switch {
		case intro == 'c':
			o.Paste, o.CursorKeys = false, false
			n.Mode = true
		case intro == '[' && body[0] == '?':
			o.setModes(string(body[1:len(body)-1]), body[len(body)-1], &n)
		case intro == ']':
			o.command(strings.TrimSuffix(string(body), "\a"), &n)
		}
	})
	return n
}

func (o *Output) setModes(list string, final byte, n *News) {
	if final != 'h' && final != 'l' {
		return
	}
	modes := strings.Split(list, ";")
	on := final == 'h'
	if slices.Contains(modes, "2004") {
		o.Paste = on
		n.Mode = true
	}
	if slices.Contains(modes, "1") {
		o.CursorKeys = on
	}
}

func (o *Output) command(body string, n *News) {
	code, text, _ := strings.Cut(body, ";")
	switch {
	case code == "0" || code == "2":
		if title := scrub.Flat(text); title != o.Title {
			o.Title = title
			n.Title = true
		}
	case code == "7501" && text == "?":
		n.Query = true
	case code == "7501":
		fields := map[string]string{}
		for field := range strings.SplitSeq(text, ":") {
			key, value, _ := strings.Cut(field, "=")
			fields[key] = value
		}
		message, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(fields["msg"], "="))
		r := Report{scrub.Line(fields["state"], 40), scrub.Line(fields["kind"], 40), scrub.Line(string(message), 400)}
		if r.State == "clear" {
			o.Report = Report{}
			n.Report = true
		} else if r.State != "" {
			o.Report = r
			n.Report = true
		}
	}
}
