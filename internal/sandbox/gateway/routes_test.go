package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
)

const asGemini = "X-Goog-Api-Key: $GEMINI_API_KEY"

func TestRoutesPassAndAreCountedInTheirOwnFormat(t *testing.T) {
	const (
		chatUsage        = `{"usage":{"prompt_tokens":10,"completion_tokens":5}}`
		imageUsage       = `{"usage":{"input_tokens":10,"output_tokens":5}}`
		geminiUsage      = `{"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":5}}`
		interactionUsage = `{"usage":{"total_input_tokens":10,"total_output_tokens":5}}`
		geminiAsOpenAI   = "Authorization: Bearer $GEMINI_API_KEY"
	)
	for _, c := range []struct{ path, key, body, reply, wantSent string }{
		{"/openai/v1/alpha/search", asOpenAI, `{}`, imageUsage, `{}`},
		{"/openai/v1/images/generations", asOpenAI, `{"background":"transparent"}`, imageUsage, "transparent"},
		{"/openai/v1/images/edits", asOpenAI, "--boundary\r\nnot JSON", imageUsage, "not JSON"},
		{"/openai/v1/completions", asOpenAI, `{"stream":true}`, chatUsage, "include_usage"},
		{"/gemini/v1beta/interactions", asGemini, `{"background":false}`, interactionUsage, "background"},
		{"/gemini/v1beta/openai/chat/completions", geminiAsOpenAI, `{"stream":true}`, chatUsage, "include_usage"},
		{"/gemini/v1beta/openai/embeddings", geminiAsOpenAI, `{}`, chatUsage, `{}`},
		{"/gemini/v1beta/models/google/gemini-3:generateContent", asGemini, `{}`, geminiUsage, `{}`},
		{"/gemini/v1beta/models/google%2Fgemini-3:generateContent", asGemini, `{}`, geminiUsage, `{}`},
		{"/gemini/v1beta/tunedModels/mine:streamGenerateContent", asGemini, `{}`, geminiUsage, `{}`},
	} {
		r := newRig(t, answer(c.reply))
		if status, got := r.post("/model"+c.path, c.body, c.key); status != http.StatusOK {
			t.Fatalf("%s: %d %s", c.path, status, got)
		}
		r.wantUsed(run.Usage{Input: 10, Output: 5})
		_, path, _ := strings.Cut(c.path[1:], "/")
		if got := r.calls[0]; !strings.HasPrefix(got, "/base/"+path+" ") || !strings.Contains(got, c.wantSent) {
			t.Errorf("%s: the upstream got %s", c.path, got)
		}
	}
}

func TestWhichCallsMatchARoute(t *testing.T) {
	for line, want := range map[string]bool{
		"GET /models/meta-llama/llama-4:free":       true,
		"GET /models/@cf/meta/llama":                true,
		"GET /models/a/../../files":                 false,
		"GET /models/a//b":                          false,
		"DELETE /models/a":                          false,
		"GET /responses/r":                          false,
		"GET /interactions/i":                       false,
		"POST /batches":                             false,
		"POST /openai/batches":                      false,
		"POST /messages/batches":                    false,
		"POST /models/a:batchGenerateContent":       false,
		"POST /models/a:asyncBatchEmbedContent":     false,
		"POST /cachedContents":                      false,
		"POST /model/a/../../guardrail/invoke":      false,
		"POST /keys":                                false,
		"POST /async-invoke":                        false,
		"POST /projects/p/models/a:generateContent": false,
	} {
		for _, a := range apis {
			if _, got := a.match(line); got != want {
				t.Errorf("%s at %s: got %v", line, a.name, got)
			}
		}
	}
}

func TestABackgroundInteractionIsRefused(t *testing.T) {
	r := newRig(t, answer(counted))
	status, got := r.post("/model/gemini/v1beta/interactions", `{"background":true}`, asGemini)
	r.wantUsed()
	if status != http.StatusBadRequest || !strings.Contains(got, "background") || len(r.calls) > 0 {
		t.Errorf("got %d %s, and the upstream got %v", status, got, r.calls)
	}
}
