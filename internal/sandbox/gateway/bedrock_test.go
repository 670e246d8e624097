package gateway

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
)

// message frames a payload as Amazon's event stream does, but for the checksums.
func message(kind, payload string) string {
	headers := fmt.Sprintf(":message-type\x07\x00%c%s", len(kind), kind)
	headers = string(rune(len(":message-type"))) + headers
	prelude := binary.BigEndian.AppendUint32(nil, uint32(preludeSize+len(headers)+len(payload)+checksumSize))
	return string(binary.BigEndian.AppendUint32(prelude, uint32(len(headers)))) + "sum1" + headers + payload + "sum2"
}

func chunk(event string) string {
	return message("event", `{"bytes":"`+base64.StdEncoding.EncodeToString([]byte(event))+`","p":"abc"}`)
}

var invokeStream = chunk(`{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":20,"output_tokens":1}}}`) +
	chunk(`{"type":"content_block_delta","delta":{"text":"Hi"}}`) + chunk(`{"type":"message_delta","usage":{"output_tokens":5}}`) +
	chunk(`{"type":"message_stop","amazon-bedrock-invocationMetrics":{"inputTokenCount":10,"outputTokenCount":5,"cacheReadInputTokenCount":20}}`)

func TestBedrockAndOpenRouterAreCounted(t *testing.T) {
	const (
		asBedrock    = "Authorization: Bearer $" + bedrockKey
		asOpenRouter = "Authorization: Bearer $OPENROUTER_API_KEY"
		arn          = "/model/arn%3Aaws%3Abedrock%3Aeu-west-1%3A1%3Ainference-profile%2Feu.model-v1%3A0"
		converse     = `{"usage":{"inputTokens":10,"cacheReadInputTokens":15,"cacheWriteInputTokens":5,"outputTokens":5,"totalTokens":35}}`
	)
	stream := http.Header{"Content-Type": {eventStreamType}}
	inHeaders := http.Header{"X-Amzn-Bedrock-Input-Token-Count": {"30"}, "X-Amzn-Bedrock-Output-Token-Count": {"5"}}
	for _, c := range []struct {
		path, key, wantPath, reply string
		header                     http.Header
	}{
		{"/bedrock" + arn + "/converse", asBedrock, arn + "/converse", converse, nil},
		{"/bedrock/model/m/converse-stream", asBedrock, "/model/m/converse-stream", message("event", `{"delta":{"text":"Hi"}}`) + message("event", converse), stream},
		{"/bedrock/model/m/invoke-with-response-stream", asBedrock, "/model/m/invoke-with-response-stream", invokeStream, stream},
		{"/bedrock/model/m/invoke", asBedrock, "/model/m/invoke", `{"outputs":[{"text":"` + strings.Repeat("x", 99) + `"}]}`, inHeaders},
		{"/openrouter/v1/chat/completions", asOpenRouter, "/v1/chat/completions", ": OPENROUTER PROCESSING\n\ndata: " + `{"usage":{"prompt_tokens":30,"completion_tokens":5}}` + "\n\n", nil},
		{"/openrouter/v1/v1/messages", asOpenRouter, "/v1/messages", `{"usage":{"input_tokens":30,"output_tokens":5}}`, nil},
	} {
		r := newRig(t, func(w http.ResponseWriter, _ *http.Request) {
			for name, values := range c.header {
				w.Header()[name] = values
			}
			for piece := range slices.Chunk([]byte(c.reply), 7) {
				_, _ = w.Write(piece)
				w.(http.Flusher).Flush()
			}
		})
		if status, got := r.post("/model"+c.path, `{}`, c.key); status != http.StatusOK || !strings.Contains(got, c.reply) {
			t.Fatalf("%s: %d %q", c.path, status, got)
		}
		r.wantUsed(run.Usage{Input: 30, Output: 5})
		if got := r.calls[0]; !strings.HasPrefix(got, "/base"+c.wantPath+" ") || !strings.Contains(got, "Bearer "+secret) {
			t.Errorf("%s: the upstream got %s", c.path, got)
		}
	}
}

func TestAnExceptionFromBedrockCostsNothing(t *testing.T) {
	m := newMeter(bedrockFormat)
	fmt.Fprint(m.open(http.Header{"Content-Type": {eventStreamType}}), message("exception", `{"message":"slow down"}`))
	if bill := m.bill(call{size: 4000}, true); len(bill) > 0 {
		t.Errorf("it cost %v", bill)
	}
}

func TestTheRegionChoosesBedrocksHosts(t *testing.T) {
	for env, want := range map[string]string{
		"":                                 "[bedrock-mantle.us-east-1.api.aws:443 bedrock-runtime.us-east-1.amazonaws.com:443] <nil>",
		"AWS_DEFAULT_REGION=us-gov-west-1": "[bedrock-mantle.us-gov-west-1.api.aws:443 bedrock-runtime.us-gov-west-1.amazonaws.com:443] <nil>",
		"AWS_REGION=example.org/":          "[] AWS_REGION is not the name of a region",
		"ANTHROPIC_BEDROCK_BASE_URL=https://llm.example.org": "[llm.example.org:443] <nil>",
	} {
		name, value, _ := strings.Cut(env, "=")
		hosts, err := Upstreams(map[string]string{bedrockKey: secret, name: value})
		if got := fmt.Sprint(hosts, err); got != want {
			t.Errorf("with %s: %s", env, got)
		}
	}
}

// FuzzEventStream checks that the count does not depend on how a reply is cut.
func FuzzEventStream(f *testing.F) {
	f.Add(invokeStream, uint8(3))
	f.Add(message("exception", "{}")+"\xff\xff\xff\xff\x00\x00\x00\x00sum1", uint8(0))
	f.Fuzz(func(t *testing.T, reply string, size uint8) {
		cost := func(size int) Bill {
			m := newMeter(bedrockFormat)
			stream := &eventStream{meter: m}
			for piece := range slices.Chunk([]byte(reply), size) {
				_, _ = stream.Write(piece)
			}
			return m.bill(call{}, true)
		}
		if cut, whole := cost(int(size)+1), cost(len(reply)+1); !slices.Equal(cut, whole) {
			t.Errorf("in pieces it cost %v, and whole %v", cut, whole)
		}
	})
}
