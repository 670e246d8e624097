package gateway

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A slowModel takes a second over each call, and charges the same for each.
type slowModel struct {
	cost, budget int64
	spent        atomic.Int64
}

func (m *slowModel) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		request, err := http.ReadRequest(bufio.NewReader(far))
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, request.Body)
		time.Sleep(time.Second)
		fmt.Fprintf(far, "HTTP/1.1 200 OK\r\n\r\n"+`{"usage":{"input_tokens":%d}}`, m.cost)
	}()
	return near, nil
}

func (m *slowModel) left() (int64, error) {
	if left := m.budget - m.spent.Load(); left > 0 {
		return left, nil
	}
	return 0, errors.New("the budget is spent")
}

// client returns a function that makes a call through a new gateway, and returns its status.
func (m *slowModel) client(t *testing.T) func(ctx context.Context, body string) int {
	g, err := New(Config{
		Env:   map[string]string{"ANTHROPIC_API_KEY": secret, "ANTHROPIC_BASE_URL": "http://model.test"},
		Token: "run", Dial: m.dial, Left: m.left, Used: func(b Bill) { m.spent.Add(b.Total().Input) },
	})
	if err != nil {
		t.Fatal(err)
	}
	return func(ctx context.Context, body string) int {
		request := httptest.NewRequestWithContext(ctx, http.MethodPost, messages, strings.NewReader(body))
		request.Header.Set("X-Api-Key", g.Env()["ANTHROPIC_API_KEY"])
		reply := httptest.NewRecorder()
		g.ServeHTTP(reply, request)
		return reply.Code
	}
}

func TestParallelCallsOvershootByOneCallAtMost(t *testing.T) {
	const short, calls = `{"max_tokens":10}`, 20
	long := `{"max_tokens":10,"system":"` + strings.Repeat("x", 1e5) + `"}`
	for name, c := range map[string]struct {
		budget, cost int64
		body         string
		// answered is how many calls get through, and seconds how long they all take.
		answered, seconds int
	}{
		"a cap below one call":   {100, 134, short, 1, 1},
		"a cap of a few calls":   {1000, 134, short, 8, 8},
		"long prompts":           {250_000, 100_000, long, 3, 1},
		"input held by a server": {250_000, 100_000, `{"max_tokens":10,"mcp_servers":[]}`, 3, 3},
		"no limit on the output": {250_000, 100_000, `{}`, 3, 2},
		"far from the cap":       {1_000_000, 134, short, calls, 1},
		"no cap, and dear calls": {Unlimited, 100_000, `{"mcp_servers":[]}`, calls, 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			model := &slowModel{cost: c.cost, budget: c.budget}
			post := model.client(t)
			start := time.Now()
			var all sync.WaitGroup
			var answered atomic.Int64
			for range calls {
				all.Go(func() {
					if status := post(t.Context(), c.body); status == http.StatusOK {
						answered.Add(1)
					} else if status != http.StatusPaymentRequired {
						t.Errorf("%s: the status is %d", name, status)
					}
				})
			}
			all.Wait()
			seconds := int(time.Since(start) / time.Second)
			if int(answered.Load()) != c.answered || seconds != c.seconds || model.spent.Load()-c.cost >= c.budget {
				t.Errorf("%s: %d calls took %d s and %d tokens", name, answered.Load(), seconds, model.spent.Load())
			}
		})
	}
}

func TestACallThatWaitsCanBeGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &slowModel{cost: 10, budget: 100}
		post := model.client(t)
		go post(t.Context(), "{}")
		synctest.Wait()
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if status := post(impatient, "{}"); status != http.StatusServiceUnavailable {
			t.Errorf("the status is %d", status)
		}
		if status := post(t.Context(), "{}"); status != http.StatusOK || model.spent.Load() != 20 {
			t.Errorf("the next call has the status %d, and %d tokens are spent", status, model.spent.Load())
		}
	})
}

func TestADearCallRaisesWhatOthersAreExpectedToCost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := &slowModel{cost: 50_000, budget: 200_000}
		post := model.client(t)
		post(t.Context(), `{"max_tokens":10}`)
		var all sync.WaitGroup
		for range 20 {
			all.Go(func() { post(t.Context(), `{"max_tokens":10}`) })
		}
		all.Wait()
		if spent := model.spent.Load(); spent != model.budget {
			t.Errorf("%d tokens are spent", spent)
		}
	})
}

func TestCeiling(t *testing.T) {
	const small, whole = hiddenPrompt + defaultOutput, contextWindow + defaultOutput
	for body, want := range map[string]int64{
		`{"max_tokens":5,"max_tokens":500,"n":3}`:                              hiddenPrompt + 1500,
		`{"generationConfig":{"maxOutputTokens":50,"candidateCount":2}}`:       hiddenPrompt + 100,
		`{"max_tokens":-1,"messages":[{"max_tokens":1}]}`:                      small,
		`{"previous_response_id":null,"input":"\"file_id\":\"x\""}`:            small,
		`{"tools":[{"type":"function","parameters":{"url":"x","type":"a"}}]}`:  small,
		`{"input":[{"content":[{"image_url":"data:image/png;base64,AAAA"}]}]}`: small,
		`{"context_management":{"edits":[{"type":"clear_thinking"}]}}`:         small,
		`{"context_management":{"edits":[{"type":"compact_20260112"}]}}`:       whole,
		`{"messages":[{"content":[{"input":{"url":"https://a.test/b"}}]}]}`:    small,
		`{"previous_response_id":"r"}`:                                         whole,
		`{"previous_r\u0065sponse_id":"r"}`:                                    whole,
		`{"tools":[{"type":"function"},{"type":"web_search"}]}`:                whole,
		`{"tools":[{"googleSearch":{}}]}`:                                      whole,
		`{"messages":[{"content":[{"source":{"url":"https://a.test/b"}}]}]}`:   whole,
		"\x1f\x8b": whole,
	} {
		if got := readDemand([]byte(body)).most(0); got.Input+got.Output != want {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
}
