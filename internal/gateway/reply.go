package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/scrub"
)

// relay makes the call, passes its reply to the agent and counts it. The call
// outlives the agent's context by linger at most.
func (g *Gateway) relay(agent context.Context, w http.ResponseWriter, u upstream, out *http.Request, paid bool) *refusal {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(agent), callTimeout)
	defer cancel()
	defer context.AfterFunc(agent, func() { time.AfterFunc(linger, cancel) })()
	var sent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})

	var m meter
	whole := false
	defer func() {
		if used := m.usage(out.ContentLength, whole); paid && used != (Usage{}) {
			g.config.Used(used)
		}
	}()

	reply, err := g.transport.RoundTrip(out.WithContext(ctx))
	if err != nil {
		// The model may be at work on a call that was given up here.
		paid = paid && sent.Load() && ctx.Err() != nil
		return refuse(http.StatusBadGateway, "cannot reach %s: %s", u.base.Host, u.redactor(0).All(err.Error()))
	}
	defer reply.Body.Close()
	success := reply.StatusCode/100 == 2
	paid = paid && success
	if !success && reply.StatusCode < http.StatusBadRequest {
		return refuse(http.StatusBadGateway, "%s answered %d, and a key follows no redirect. An operator can set %s to the final address.", u.base.Host, reply.StatusCode, u.urlVariable)
	}
	// The transport has undone gzip, the only encoding that it asks for.
	if encoding := reply.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return refuse(http.StatusBadGateway, "%s answered in an encoding that was not asked for", u.base.Host)
	}

	hide := u.redactor(0)
	if success {
		hide = u.redactor(shortestSecret)
	}
	drop(reply.Header, hopHeaders)
	for name, values := range reply.Header {
		for _, value := range values {
			w.Header().Add(name, hide.All(value))
		}
	}
	w.WriteHeader(reply.StatusCode)
	m.events = strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream")
	if whole = pour(w, io.TeeReader(reply.Body, &m), hide); !whole {
		// The agent must see a broken reply, not a short one.
		panic(http.ErrAbortHandler)
	}
	return nil
}

// pour passes on each piece as it comes, and reads on if the agent has gone.
// It reports whether the reply came whole.
func pour(w http.ResponseWriter, reply io.Reader, hide *scrub.Blanker) bool {
	control := http.NewResponseController(w)
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	listening := true
	send := func(text string) {
		if listening {
			_ = control.SetWriteDeadline(time.Now().Add(agentTimeout))
			_, err := io.WriteString(w, text)
			listening = err == nil && control.Flush() == nil
		}
	}
	send("")
	buf := make([]byte, 32<<10)
	for {
		n, err := reply.Read(buf)
		send(hide.Next(string(buf[:n])))
		if errors.Is(err, io.EOF) {
			send(hide.Rest())
			return true
		} else if err != nil {
			return false
		}
	}
}
