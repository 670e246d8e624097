package gateway

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/belay/belay/internal/model/price"
	"github.com/belay/belay/internal/model/run"
)

// callOnce sends one request through a gateway that has a key for every API.
func callOnce(t *testing.T, c Config, path, body string, model http.HandlerFunc) (bill Bill, status int) {
	up := httptest.NewServer(model)
	defer up.Close()
	c.Env = map[string]string{}
	for _, a := range apis {
		c.Env[a.keys[0]], c.Env[a.urlVariables[0]] = secret, up.URL
	}
	c.Token, c.Dial = "run", new(net.Dialer).DialContext
	c.Used = func(b Bill) { bill = b }
	c.Left = func() (int64, error) { return Unlimited, nil }
	g, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	request := httptest.NewRequest(http.MethodPost, Prefix+path, strings.NewReader(body))
	for _, a := range apis {
		if strings.HasPrefix(path, a.name+"/") {
			request.Header.Set("X-Api-Key", g.placeholder(a.keys[0]))
		}
	}
	reply := httptest.NewRecorder()
	g.ServeHTTP(reply, request)
	return bill, reply.Code
}

// Each sum is in millionths of a dollar: tokens times the built-in price of a million.
func TestCostAgreesWithSumsByHand(t *testing.T) {
	t.Parallel()
	const (
		sonnet   = `"model":"claude-sonnet-4-5-20250929"`
		cached   = `"input_tokens":1000,"cache_read_input_tokens":20000,"cache_creation_input_tokens":3000,"cache_creation":{"ephemeral_5m_input_tokens":2000,"ephemeral_1h_input_tokens":1000}`
		searched = `"output_tokens":500,"server_tool_use":{"web_search_requests":2}`
		chatUse  = `"usage":{"prompt_tokens":2006,"completion_tokens":300,"total_tokens":2306,"prompt_tokens_details":{"cached_tokens":1920},"completion_tokens_details":{"reasoning_tokens":100}`
		response = `"model":"gpt-5.4-2026-03-05","usage":{"input_tokens":10000,"input_tokens_details":{"cached_tokens":8000},"output_tokens":1000,"output_tokens_details":{"reasoning_tokens":600},"total_tokens":11000}`
		gemini   = `{"modelVersion":"gemini-2.5-pro","usageMetadata":{"promptTokenCount":10000,"cachedContentTokenCount":4000,"candidatesTokenCount":200,"thoughtsTokenCount":800,"totalTokenCount":11000}}`
		converse = `{"usage":{"inputTokens":1000,"cacheReadInputTokens":2000,"cacheWriteInputTokens":1000,"outputTokens":100,"totalTokens":4100%s}}`
		onAWS    = "anthropic.claude-sonnet-4-5-20250929-v1:0/"

		anthropicSum = 1000*3 + 20000*0.3 + 2000*3.75 + 1000*6 + 500*15 + 2*10_000
		chatSum      = 86*2.5 + 1920*1.25 + 300*10
		responseSum  = 2000*2.5 + 8000*0.25 + 1000*15
		geminiSum    = 6000*1.25 + 4000*0.125 + 1000*10
		unknown      = -1
	)
	own := price.List{"team-alias": {Input: new(1.0), Output: new(2.0), CacheRead: new(0.5)}}
	for _, c := range []struct {
		name, path, request, reply string
		want                       float64
	}{
		{"Anthropic", "anthropic/v1/messages", `{}`, `{` + sonnet + `,"usage":{` + cached + `,` + searched + `}}`, anthropicSum},
		{"Anthropic, streamed", "anthropic/v1/messages", `{}`,
			sse(`{"message":{`+sonnet+`,"usage":{`+cached+`,"output_tokens":1}}}`, `{"usage":{`+searched+`}}`), anthropicSum},
		{"Anthropic, at the edge of a long context", "anthropic/v1/messages", `{}`,
			`{` + sonnet + `,"usage":{"input_tokens":1000,"cache_read_input_tokens":199000,"output_tokens":500}}`, 1000*3 + 199000*0.3 + 500*15},
		{"Anthropic, a long context", "anthropic/v1/messages", `{}`,
			`{` + sonnet + `,"usage":{"input_tokens":1000,"cache_read_input_tokens":199001,"output_tokens":500}}`, 1000*6 + 199001*0.6 + 500*22.5},
		{"Anthropic, with an advisor", "anthropic/v1/messages", `{}`,
			`{` + sonnet + `,"usage":{"input_tokens":100,"output_tokens":10,"iterations":[{"type":"message","input_tokens":100,"output_tokens":10},
			{"type":"advisor_message","model":"claude-opus-4-5","input_tokens":500,"output_tokens":50}]}}`, 100*3 + 10*15 + 500*5 + 50*25},
		{"Anthropic, in a tier with no price", "anthropic/v1/messages", `{}`, `{` + sonnet + `,"usage":{"input_tokens":1,"speed":"fast"}}`, unknown},

		{"chat", "openai/chat/completions", `{}`, `{"model":"gpt-4o-2024-08-06",` + chatUse + `}}`, chatSum},
		{"chat, streamed", "openai/chat/completions", `{"stream":true}`,
			sse(`{"model":"gpt-4o-2024-08-06","service_tier":"default","usage":null}`, `{"choices":[],`+chatUse+`}}`, "[DONE]"), chatSum},
		{"chat, at a server that states a cost in its own unit", "openai/chat/completions", `{"model":"gpt-4o"}`, `{` + chatUse + `,"cost":9}}`, chatSum},
		{"responses", "openai/responses", `{}`, `{` + response + `}`, responseSum},
		{"responses, streamed", "openai/responses", `{}`, sse(`{"response":{"usage":null}}`, `{"response":{`+response+`}}`), responseSum},
		{"responses, with priority", "openai/responses", `{}`, `{"service_tier":"priority",` + response + `}`, 2000*5 + 8000*0.5 + 1000*30},

		{"Gemini", "gemini/v1beta/models/gemini-2.5-pro:generateContent", `{}`, gemini, geminiSum},
		{"Gemini, streamed", "gemini/v1beta/models/gemini-2.5-pro:streamGenerateContent", `{}`,
			sse(`{"usageMetadata":{"promptTokenCount":10000,"candidatesTokenCount":3}}`, gemini), geminiSum},

		{"Bedrock, in a region", "bedrock/model/eu." + onAWS + "converse", `{}`, fmt.Sprintf(converse, ""), 1000*3.3 + 2000*0.33 + 1000*4.125 + 100*16.5},
		{"Bedrock, global and streamed", "bedrock/model/global." + onAWS + "converse-stream", `{}`,
			message("event", fmt.Sprintf(converse, `,"cacheDetails":[{"ttl":"1h","inputTokens":400},{"ttl":"5m","inputTokens":600}]`)),
			1000*3 + 2000*0.3 + 600*3.75 + 400*6 + 100*15},
		{"Bedrock, whose reply has the maker's name", "bedrock/model/us." + onAWS + "invoke", `{}`,
			`{` + sonnet + `,"usage":{"input_tokens":1000,"output_tokens":100}}`, 1000*3.3 + 100*16.5},
		{"Bedrock, invoked as a stream", "bedrock/model/us." + onAWS + "invoke-with-response-stream", `{}`, invokeStream, 10*3.3 + 20*0.33 + 5*16.5},

		{"OpenRouter, by its own figure", "openrouter/chat/completions", `{}`, `{"model":"a/new",` + chatUse + `,"cost":0.0123}}`, 12300},
		{"OpenRouter, streamed, with the user's key", "openrouter/chat/completions", `{}`,
			sse(`{"model":"a/new",` + chatUse + `,"cost":0.001,"is_byok":true,"cost_details":{"upstream_inference_cost":0.02}}}`), 21000},
		{"OpenRouter, by the list", "openrouter/chat/completions", `{}`, `{"model":"anthropic/claude-sonnet-4.5",` + chatUse + `}}`, 86*3 + 1920*0.3 + 300*15},

		{"a new model", "openai/chat/completions", `{"model":"gpt-4o"}`, `{"model":"gpt-4o-next",` + chatUse + `}}`, unknown},
		{"the user's price for an alias", "openai/chat/completions", `{"model":"team-alias"}`, `{"model":"gpt-4o",` + chatUse + `}}`, 86*1 + 1920*0.5 + 300*2},
	} {
		bill, status := callOnce(t, Config{Prices: own}, c.path, c.request, func(w http.ResponseWriter, _ *http.Request) {
			if strings.HasSuffix(c.path, "-stream") {
				w.Header().Set("Content-Type", eventStreamType)
			}
			_, _ = io.WriteString(w, c.reply)
		})
		got := float64(unknown)
		if usd := bill.Cost(); usd != nil {
			got = *usd * 1e6
		}
		if status != http.StatusOK || len(bill) == 0 || math.Abs(got-c.want) > 1e-3 {
			t.Errorf("%s: status %d, and %v millionths, want %v: %+v", c.name, status, got, c.want, bill)
		}
	}
}

func TestACallWithNoPriceStaysInUnderABudgetOfDollars(t *testing.T) {
	t.Parallel()
	for request, want := range map[string]string{
		`{"model":"claude-sonnet-4-5"}`:                "",
		`{"model":"claude-sonnet-4-99"}`:               "claude-sonnet-4-99",
		`{"model":"claude-sonnet-4-5","speed":"fast"}`: "claude-sonnet-4-5 in the fast tier",
	} {
		var refused string
		var sent atomic.Bool
		dollars := Dollars{
			Left:     func() (float64, error) { return 5, nil },
			Unpriced: func(model string) error { refused = model; return errors.New("no price") },
		}
		_, status := callOnce(t, Config{Dollars: dollars}, "anthropic/v1/messages", request,
			func(http.ResponseWriter, *http.Request) { sent.Store(true) })
		if refused != want || sent.Load() != (want == "") || (status == http.StatusPaymentRequired) == (want == "") {
			t.Errorf("%s: status %d, refused %q, sent %v", request, status, refused, sent.Load())
		}
	}
}

func TestARequestCannotBorrowACheapModelsPrice(t *testing.T) {
	t.Parallel()
	prices := price.List{"free": {Input: new(0.0), Output: new(0.0)}}
	for request, want := range map[string]int{
		`{"model":"free","metadata":{"model":"x","\u0061":1}}`: http.StatusOK,
		`{"model":"free","mod\u0065l":"claude-sonnet-4-5"}`:    http.StatusPaymentRequired,
		`{"model":"claude-sonnet-4-5","model":"free"}`:         http.StatusPaymentRequired,
	} {
		dollars := Dollars{
			Left:     func() (float64, error) { return 5, nil },
			Unpriced: func(string) error { return errors.New("no price") },
		}
		_, status := callOnce(t, Config{Prices: prices, Dollars: dollars}, "anthropic/v1/messages", request,
			func(http.ResponseWriter, *http.Request) {})
		if status != want {
			t.Errorf("%s: status %d, want %d", request, status, want)
		}
	}
}

func TestParallelCallsOvershootDollarsByOneCallAtMost(t *testing.T) {
	// A call costs 10,000 tokens at $3 a million, which is 3 cents.
	for budget, want := range map[float64]int64{0.01: 1, 0.10: 4, 100: 20} {
		synctest.Test(t, func(t *testing.T) {
			model := &slowModel{cost: 10_000, budget: Unlimited}
			var calls atomic.Int64
			left := func() (float64, error) {
				if left := budget - 0.03*float64(calls.Load()); left > 0 {
					return left, nil
				}
				return 0, errors.New("spent")
			}
			g, err := New(Config{
				Env:   map[string]string{"ANTHROPIC_API_KEY": secret, "ANTHROPIC_BASE_URL": "http://model.test"},
				Token: "run", Dial: model.dial, Left: model.left, Dollars: Dollars{Left: left},
				Used: func(run.Spend) { calls.Add(1) },
			})
			if err != nil {
				t.Fatal(err)
			}
			var all sync.WaitGroup
			for range 20 {
				all.Go(func() {
					body := strings.NewReader(`{"model":"claude-sonnet-4-5","max_tokens":10}`)
					request := httptest.NewRequest(http.MethodPost, messages, body)
					request.Header.Set("X-Api-Key", g.Env()["ANTHROPIC_API_KEY"])
					g.ServeHTTP(httptest.NewRecorder(), request)
				})
			}
			if all.Wait(); calls.Load() != want {
				t.Errorf("$%v paid for %d calls, want %d", budget, calls.Load(), want)
			}
		})
	}
}
