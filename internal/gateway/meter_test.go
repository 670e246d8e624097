package gateway

import (
	"strings"
	"testing"
)

func sse(events ...string) string {
	return "event: x\ndata: " + strings.Join(events, "\n\nevent: x\ndata: ") + "\n\n"
}

func TestMeter(t *testing.T) {
	const start = `{"type":"message_start","message":{"content":[],"usage":{"input_tokens":3,"cache_creation_input_tokens":20,"cache_read_input_tokens":100,"cache_creation":{"ephemeral_5m_input_tokens":20},"output_tokens":1}}}`
	forty := strings.Repeat("word ", 8)
	for name, c := range map[string]struct {
		reply string
		cut   bool
		want  Usage
	}{
		"anthropic":        {reply: `{"content":[{"type":"text","text":"hi"}],"usage":{"input_tokens":3,"cache_read_input_tokens":null,"output_tokens":7}}`, want: Usage{3, 7}},
		"anthropic stream": {reply: sse(start, `{"delta":{"text":"hi"}}`, `{"usage":{"input_tokens":3,"output_tokens":9}}`), want: Usage{123, 9}},
		"responses":        {reply: "{\n \"usage\": {\n  \"input_tokens\": 30,\n  \"input_tokens_details\": {\"cached_tokens\": 20},\n  \"output_tokens\": 8\n }\n}", want: Usage{30, 8}},
		"responses stream": {reply: sse(`{"response":{"usage":null}}`, `{"response":{"output":[{"a":[1,{}]}],"usage":{"input_tokens":30,"output_tokens":8,"total_tokens":38}}}`), want: Usage{30, 8}},
		"chat stream":      {reply: sse(`{"choices":[{"delta":{"content":"a"}}],"usage":null}`, `{"choices":[],"usage":{"prompt_tokens":4,"completion_tokens":2}}`, `[DONE]`), want: Usage{4, 2}},
		"gemini list":      {reply: `[{"usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":1}},{"usageMetadata":{"promptTokenCount":5,"cachedContentTokenCount":4,"candidatesTokenCount":6,"thoughtsTokenCount":10}}]`, want: Usage{5, 16}},
		"CRLF, a comment and data on two lines": {
			reply: "event: {\r\n: it's \"{\r\ndata: {\"usageMetadata\":\r\ndata: {\"promptTokenCount\":5,\"candidatesTokenCount\":2}}\r\n\r\n", want: Usage{5, 2},
		},
		"after a broken event": {reply: sse(`{"a":{"b":"`, `{"usage":{"prompt_tokens":4,"completion_tokens":2}}`), want: Usage{4, 2}},
		"counts in the model's own words": {
			reply: `{"content":[{"text":"\\\"}],\"usage\":{\"input_tokens\":900} \\"},{"input":{"usage":{"input_tokens":900},"message":{"usage":{"output_tokens":900}}}}],"usage":{"input_tokens":3,"output_tokens":7}}`,
			want:  Usage{3, 7},
		},
		"deep nesting":          {reply: `{"a":` + strings.Repeat(`{"usage":`, 50) + "1" + strings.Repeat("}", 50) + `,"usage":{"input_tokens":3}}`, want: Usage{3, 0}},
		"counts that are wrong": {reply: `{"usage":{"input_tokens":-5,"prompt_tokens":99999999999999999999,"output_tokens":7}}`, want: Usage{0, 7}},
		"cut after the input":   {reply: sse(start, `{"delta":{"type":"text_delta","text":"`+forty+`"}}`), cut: true, want: Usage{123, 10}},
		"cut before any count":  {reply: sse(`{"delta":"` + forty + `"}`), cut: true, want: Usage{100, 10}},
		"no counts at all":      {reply: `{"choices":[{"message":{"content":"` + forty + `"}}]}`, want: Usage{100, 10}},
	} {
		for _, size := range []int{1, 7, len(c.reply)} {
			m := meter{events: strings.HasPrefix(c.reply, "event:")}
			for rest := c.reply; rest != ""; rest = rest[min(size, len(rest)):] {
				_, _ = m.Write([]byte(rest[:min(size, len(rest))]))
			}
			if got := m.usage(400, !c.cut); got != c.want {
				t.Errorf("%s, in pieces of %d: got %v, want %v", name, size, got, c.want)
			}
		}
	}
}

func TestMeterHoldsNothingOfALongReply(t *testing.T) {
	m := meter{events: true}
	_, _ = m.Write([]byte(`data: {"response":{"text":"`))
	piece := []byte(strings.Repeat("x", 1<<16))
	if n := testing.AllocsPerRun(50, func() { _, _ = m.Write(piece) }); n != 0 {
		t.Errorf("%v allocations a piece", n)
	}
	_, _ = m.Write([]byte(`","usage":{"input_tokens":1,"output_tokens":2}}}`))
	if got := m.usage(0, true); got != (Usage{1, 2}) {
		t.Errorf("got %v", got)
	}
}
