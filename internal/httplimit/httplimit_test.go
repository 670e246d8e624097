package httplimit

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func headers(count, size int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "h%d: %s\r\n", i, strings.Repeat("x", size))
	}
	return text.String()
}

func TestHeadersAreBounded(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			t.Errorf("cannot read a body: %v", err)
		}
	})}
	go func() { _ = Serve(server, l) }()
	defer server.Close()

	const start = "POST / HTTP/1.1\r\nHost: a\r\n"
	body := "Content-Length: 9000\r\n\r\n" + strings.Repeat("\n", 9000)
	ordinary := start + headers(150, 150) + body
	for name, c := range map[string]struct {
		last string
		want int
	}{
		"many lines in a body":  {start + body, http.StatusOK},
		"one unfinished header": {start + "h: " + strings.Repeat("x", 50<<10), http.StatusRequestHeaderFieldsTooLarge},
		"many short headers":    {start + headers(1000, 1), http.StatusBadRequest},
	} {
		client, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		replies := bufio.NewReader(client)
		ask := func(request string) int {
			_, _ = io.WriteString(client, request)
			reply, err := http.ReadResponse(replies, nil)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			defer reply.Body.Close()
			return reply.StatusCode
		}
		// The limits are for each request, not for the connection.
		first, second, last := ask(ordinary), ask(ordinary), ask(c.last)
		if first != http.StatusOK || second != http.StatusOK || last != c.want {
			t.Errorf("%s: the statuses are %d, %d and %d", name, first, second, last)
		}
	}
}

func TestLargeBodiesWaitAndSmallOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(time.Second) })
		h := Bodies(slow, maxHeld/2)
		send := func(size int64) time.Duration {
			request := httptest.NewRequest(http.MethodPost, "/", nil)
			request.ContentLength = size
			start := time.Now()
			h.ServeHTTP(httptest.NewRecorder(), request)
			return time.Since(start)
		}
		for size, want := range map[int64]time.Duration{smallBody: time.Second, smallBody + 1: 2 * time.Second} {
			go send(-1)
			go send(maxHeld * 9)
			synctest.Wait()
			if took := send(size); took != want {
				t.Errorf("a body of %d bytes took %v", size, took)
			}
			synctest.Wait()
		}
	})
}
