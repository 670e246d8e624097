package gateway

import (
	"slices"
	"strconv"
)

// Usage is a number of tokens. Cache reads and writes count as input, and reasoning as output.
type Usage struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// The fields of a usage object that add up to the input, and to the output.
// OpenAI and Gemini include cached tokens in the prompt's; Anthropic does not.
var (
	inputFields = []string{
		"input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "prompt_tokens",
		"promptTokenCount", "toolUsePromptTokenCount",
	}
	outputFields = []string{"output_tokens", "completion_tokens", "candidatesTokenCount", "thoughtsTokenCount"}
	// textFields hold what the model wrote.
	textFields = []string{"text", "delta", "content", "thinking", "partial_json", "arguments"}
)

const (
	// bytesPerToken is the usual rule of thumb, for tokens that were never reported.
	bytesPerToken = 4
	maxWord       = 32
	maxDepth      = 8
)

// A meter finds the counts in a JSON or SSE reply of any size, in constant
// memory. It follows only the nesting of objects, so that the same words in a
// model's text or in a tool's arguments count for nothing.
type meter struct {
	// events is set for SSE, where only lines of data count.
	events bool
	line   []byte

	depth             int
	keys              [maxDepth]string
	inString, escaped bool
	// isValue is set between a colon and the end of the value after it.
	isValue bool
	// word is the start of the current string or number.
	word []byte

	// counts holds the highest of each field, since a stream repeats its running totals.
	counts map[string]int64
	text   int64
}

func (m *meter) Write(p []byte) (int, error) {
	const data = "data:"
	for _, c := range p {
		switch {
		case !m.events:
			m.scan(c)
		case c == '\n':
			if len(m.line) == 0 {
				m.depth, m.inString, m.escaped = 0, false, false
			}
			m.line = m.line[:0]
		case c == '\r':
		case len(m.line) < len(data):
			m.line = append(m.line, c)
		case string(m.line) == data:
			m.scan(c)
		}
	}
	return len(p), nil
}

func (m *meter) scan(c byte) {
	if m.inString {
		if m.inString = m.escaped || c != '"'; m.inString {
			m.escaped = !m.escaped && c == '\\'
			m.keep(c)
			if m.isValue && slices.Contains(textFields, m.key(0)) {
				m.text++
			}
		}
		return
	}
	switch c {
	case ' ', '\t', '\r', '\n':
		return
	case '"':
		m.inString = true
	case ':':
		m.setKey(string(m.word))
		m.isValue = true
	case '{':
		m.depth++
		m.isValue = false
	case ',', '}', '[', ']':
		m.record()
		m.isValue = false
		if c == '}' {
			m.depth = max(0, m.depth-1)
		}
	default:
		m.keep(c)
		return
	}
	m.word = m.word[:0]
}

func (m *meter) keep(c byte) {
	if len(m.word) < maxWord {
		m.word = append(m.word, c)
	}
}

func (m *meter) setKey(key string) {
	if m.depth > 0 && m.depth <= maxDepth {
		m.keys[m.depth-1] = key
	}
}

// key returns the current key of the object that many levels up.
func (m *meter) key(up int) string {
	if i := m.depth - 1 - up; i >= 0 && i < maxDepth {
		return m.keys[i]
	}
	return ""
}

// record notes the value just read, if it is a count of the reply's own usage object.
func (m *meter) record() {
	field, parent := m.key(0), m.key(1)
	own := m.depth == 2 || m.depth == 3 && (m.key(2) == "message" || m.key(2) == "response")
	if !m.isValue || !own || parent != "usage" && parent != "usageMetadata" {
		return
	}
	n, err := strconv.ParseUint(string(m.word), 10, 40)
	if err == nil && (slices.Contains(inputFields, field) || slices.Contains(outputFields, field)) {
		if m.counts == nil {
			m.counts = map[string]int64{}
		}
		m.counts[field] = max(m.counts[field], int64(n))
	}
}

// usage returns what the reply reported. What a reply left out, or was cut off
// before, is estimated from the size of the request and of the text that came.
func (m *meter) usage(requestBytes int64, whole bool) Usage {
	sum := func(fields []string) (n int64) {
		for _, field := range fields {
			n += m.counts[field]
		}
		return n
	}
	u := Usage{sum(inputFields), sum(outputFields)}
	if whole && m.counts != nil {
		return u
	}
	if u.Input == 0 {
		u.Input = requestBytes / bytesPerToken
	}
	u.Output = max(u.Output, m.text/bytesPerToken)
	return u
}
