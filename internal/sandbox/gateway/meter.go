package gateway

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
)

// bytesPerToken is the usual rule of thumb, for tokens that were never reported.
const bytesPerToken = 4

var (
	// modelAt lists the paths at which replies name their model.
	modelAt = []string{"model", "message.model", "response.model", "interaction.model", "modelVersion"}
	// tierAt lists the paths at which OpenAI names the tier of service that it gave.
	tierAt = []string{"service_tier", "response.service_tier"}
	// textKeys hold what a model wrote.
	textKeys = []string{
		"text", "delta", "content", "refusal", "thinking", "reasoning", "reasoning_content",
		"partial_json", "arguments", "input",
	}
	// textRoots are the keys at the top of a reply or an event under which that text lies.
	textRoots = [...]string{"delta", "content", "choices", "candidates", "item", "output", "outputs", "steps"}
	// errorAt lists the paths of an error that comes with the status 200.
	errorAt = []string{"error", "response.error", "choices.error", "interaction.error"}
	// outcomeAt lists the paths of an event's type and of a reply's status, and failures their values for an error.
	outcomeAt = []string{"type", "event_type", "status", "interaction.status"}
	failures  = []string{"error", "failed", "response.failed"}
)

func isOneOf(text []byte, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name == string(text) })
}

// A meter finds the counts in a reply: one JSON document, or server-sent events.
// It reads only the API's own paths, so the same words in a model's text count for nothing.
type meter struct {
	events eventReader
	report report
	// reported is set once a usage object has come.
	reported bool
	model    string
	// tier is the reply's word for its tier of service.
	tier   string
	failed bool

	// text is the size of what the model wrote, under each of textRoots.
	// They are kept apart because a stream can repeat its deltas in a finished item.
	text [len(textRoots)]int64
	// textAhead is set while text has come that no count covers. A count covers the text of its own event.
	textAhead, eventHasCount bool
	// headerHasCount means that the reply's headers gave the count for all of its text.
	headerHasCount bool
}

func newMeter(f *format) *meter {
	m := &meter{report: f.newReport()}
	m.events = eventReader{
		json:   scanner{visit: m.visit, keep: func(path []byte) bool { return isOneOf(path, f.usageAt) }},
		ended:  func() { m.eventHasCount = false },
		failed: func() { m.failed = true },
	}
	return m
}

// open takes a reply's headers, and returns the writer for its body.
func (m *meter) open(header http.Header) io.Writer {
	if usage, ok := m.report.(*bedrockUsage); ok {
		m.reported = usage.readHeader(header)
		m.headerHasCount = usage.InvokeOutput > 0
	}
	if strings.HasPrefix(header.Get("Content-Type"), eventStreamType) {
		return &eventStream{meter: m}
	}
	return m
}

func (m *meter) Write(p []byte) (int, error) {
	for _, c := range p {
		m.events.read(c)
	}
	return len(p), nil
}

func (m *meter) visit(v member) {
	switch {
	case v.kind == '{' && len(v.text) > 0:
		m.readUsage(v.text)
	case isOneOf(v.path, errorAt):
		m.failed = m.failed || v.kind == '{' || v.size > 0
	case v.kind != '"':
	case isOneOf(v.path, outcomeAt):
		m.failed = m.failed || isOneOf(v.text, failures)
	case isOneOf(v.path, modelAt):
		m.model = cmp.Or(unquote(v.text), m.model)
	case isOneOf(v.path, tierAt):
		m.tier = string(v.text)
	case v.size > 0 && isOneOf(v.key, textKeys):
		m.addText(v)
	}
}

// unquote returns the string that the inside of a JSON string stands for, or "".
func unquote(inside []byte) (text string) {
	_ = json.Unmarshal([]byte(`"`+string(inside)+`"`), &text)
	return text
}

func (m *meter) readUsage(object []byte) {
	before := m.report.bill().Total().Output
	// A field of the wrong type is skipped, and the others still count.
	_ = json.Unmarshal(object, m.report)
	m.reported = true
	if m.report.bill().Total().Output > before {
		m.textAhead = false
		m.eventHasCount = true
	}
}

func (m *meter) addText(v member) {
	for i, root := range textRoots {
		if root == string(v.root()) {
			m.text[i] += v.size
			m.textAhead = m.textAhead || !m.eventHasCount
		}
	}
}

// bill returns what the reply reported. Counts that it left out, or that were cut off, are estimated from the
// size of the request and of the text that came.
func (m *meter) bill(c call, whole bool) Bill {
	m.events.endEvent()
	bill := m.report.bill()
	if whole && c.route.mayBePerCall && !m.reported {
		return nil
	}

	total := bill.Total()
	answer := &bill[0]
	text := slices.Max(m.text[:])
	if missing := text/bytesPerToken - total.Output; m.textAhead && !m.headerHasCount && missing > 0 {
		answer.Output += missing
		answer.Estimated = true
	}
	neverStarted := text == 0 && total.Output == 0 && (m.failed || whole && m.reported)
	if total.Input == 0 && !neverStarted {
		answer.Input = c.size / bytesPerToken
		answer.Estimated = true
	}

	for i := range bill {
		bill[i].Model = cmp.Or(bill[i].Model, m.model, c.model)
		bill[i].Tier = cmp.Or(bill[i].Tier, tierOf(m.tier))
		if m.tier == "auto" { // a stream that was cut off before it said
			bill[i].Tier = c.tier
		}
	}
	return slices.DeleteFunc(bill, func(c Charge) bool { return c.AllInput()+c.Output+c.Searches == 0 })
}
