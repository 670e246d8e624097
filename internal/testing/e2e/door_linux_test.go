package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestTheDoorRefusesHeadersThatNeverEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// At this level the door is on the host's loopback, where the test can reach it.
	s := w.shell(at("landlock"))
	s.succeeds(`printf %s "${BELAY_DOOR#http://}" > door`)
	for headers, want := range map[string]int{
		"a: " + strings.Repeat("x", 900<<10): http.StatusRequestHeaderFieldsTooLarge,
		strings.Repeat("a: b\r\n", 2000):     http.StatusBadRequest,
	} {
		c, err := net.Dial("tcp", w.file("door"))
		w.must(err)
		defer c.Close()
		go fmt.Fprint(c, "GET / HTTP/1.1\r\nHost: door\r\n", headers)
		reply, _ := io.ReadAll(c)
		w.contains(string(reply), fmt.Sprint("HTTP/1.1 ", want))
	}
}
