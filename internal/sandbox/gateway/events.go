package gateway

import "bytes"

// maxField is enough of a line to tell "data:" and "event: error".
const maxField = 16

// An eventReader passes the JSON in a reply to a scanner. It takes server-sent
// events and bare documents in any mix, since Gemini can end a stream with a bare error.
type eventReader struct {
	json scanner
	// ended is called after each event or bare document, and failed for an event named error.
	ended, failed func()

	// line is the start of the current line.
	line           []byte
	inData, inBare bool
}

func (r *eventReader) read(c byte) {
	switch {
	case r.inBare:
		r.json.scan(c)
		if !r.json.open() {
			r.endEvent()
		}
	case c == '\n':
		r.endLine()
	case c == '\r':
	case r.inData:
		r.json.scan(c)
	case len(r.line) == 0 && (c == ' ' || c == '\t'):
	case len(r.line) == 0 && (c == '{' || c == '['):
		r.inBare = true
		r.json.scan(c)
	case len(r.line) < maxField:
		r.line = append(r.line, c)
		r.inData = string(r.line) == "data:"
	}
}

func (r *eventReader) endLine() {
	name, isEvent := bytes.CutPrefix(r.line, []byte("event:"))
	if isEvent && string(bytes.TrimSpace(name)) == "error" {
		r.failed()
	}
	if len(r.line) == 0 {
		r.endEvent()
	}
	r.line = r.line[:0]
	r.inData = false
}

func (r *eventReader) endEvent() {
	r.json.finish()
	r.inBare = false
	r.ended()
}
