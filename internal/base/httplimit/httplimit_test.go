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
		slow := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(w, r.Body)
			time.Sleep(time.Second)
		})
		h := Bodies(slow, maxHeld/2)
		send := func(size int, declared int64) time.Duration {
			request := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(strings.Repeat("x", size)))
			request.ContentLength = declared
			start, reply := time.Now(), httptest.NewRecorder()
			h.ServeHTTP(reply, request)
			if reply.Body.Len() != size {
				t.Errorf("the handler read %d of %d bytes", reply.Body.Len(), size)
			}
			return time.Since(start)
		}
		const large, unknown = smallBody + 1, -1
		for _, c := range []struct {
			size     int
			declared int64
			want     time.Duration
		}{
			{smallBody, smallBody, time.Second},
			{smallBody, unknown, time.Second},
			{large, large, 2 * time.Second},
			{large, unknown, 2 * time.Second},
		} {
			go send(large, unknown)
			go send(large, maxHeld*9)
			synctest.Wait()
			if took := send(c.size, c.declared); took != c.want {
				t.Errorf("%+v took %v", c, took)
			}
			synctest.Wait()
		}
	})
}
