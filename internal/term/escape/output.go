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

	lexer lexer
}

// News is what one Feed found.
type News struct{ Title, Report, Mode, Query bool }

// Feed reads more output.
func (o *Output) Feed(p []byte) (n News) {
	o.lexer.feed(p, func([]byte) {}, func(intro byte, body []byte) {
		switch {
		case intro == 'c':
			o.Paste, o.CursorKeys, n.Mode = false, false, true
		case intro == '[' && body[0] == '?':
			o.setModes(string(body[1:len(body)-1]), body[len(body)-1], &n)
		case intro == ']':
			o.command(string(body), &n)
		}
	})
	return n
}

func (o *Output) setModes(list string, final byte, n *News) {
	if final != 'h' && final != 'l' {
		return
	}
	modes, on := strings.Split(list, ";"), final == 'h'
	if slices.Contains(modes, "2004") {
		o.Paste, n.Mode = on, true
	}
	if slices.Contains(modes, "1") {
		o.CursorKeys = on
	}
}

func (o *Output) command(body string, n *News) {
	switch code, text, _ := strings.Cut(body, ";"); {
	case code == "0" || code == "2":
		if title := scrub.Text(text); title != o.Title {
			o.Title, n.Title = title, true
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
			o.Report, n.Report = Report{}, true
		} else if r.State != "" {
			o.Report, n.Report = r, true
		}
	}
}
