package gateway

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/base/scrub"
)

// An outcome is how a call to an upstream went.
type outcome struct {
	// billed means that the model may have worked on the call.
	billed bool
	// whole means that the reply came to its end.
	whole bool
	// refusal is set if the agent has had no reply yet.
	refusal *refusal
}

// finish returns the refusal, if any. After a reply that was cut off it does not
// return, since the agent must see a broken reply and not a short one.
func (o outcome) finish() *refusal {
	if o.refusal == nil && !o.whole {
		panic(http.ErrAbortHandler)
	}
	return o.refusal
}

func badGateway(billed bool, format string, args ...any) outcome {
	return outcome{billed: billed, refusal: refuse(http.StatusBadGateway, format, args...)}
}

// relay makes the call, and passes its reply to the agent and to the writer from tap. The call
// outlives the agent's context by linger at most.
func (g *Gateway) relay(
	agent context.Context, w http.ResponseWriter, u upstream, out *http.Request, tap func(http.Header) io.Writer,
) outcome {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(agent), callTimeout)
	defer cancel()
	defer context.AfterFunc(agent, func() { time.AfterFunc(linger, cancel) })()
	var sent atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})

	reply, err := g.transport.RoundTrip(out.WithContext(ctx))
	if err != nil {
		// The model may be at work on a call that was given up here.
		givenUp := sent.Load() && ctx.Err() != nil
		return badGateway(givenUp, "cannot reach %s: %s", u.base.Host, u.redactor(0).All(err.Error()))
	}
	defer reply.Body.Close()
	success := reply.StatusCode/100 == 2
	if !success && reply.StatusCode < http.StatusBadRequest {
		return badGateway(false,
			"%s answered %d, and a key follows no redirect. An operator can set %s to the final address.",
			u.base.Host, reply.StatusCode, u.urlVariable)
	}
	// The transport has undone gzip, the only encoding that it asks for.
	if encoding := reply.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return badGateway(success, "%s answered in an encoding that was not asked for", u.base.Host)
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
	g.keyRefused.Store(reply.StatusCode == http.StatusUnauthorized)
	if reply.StatusCode == http.StatusUnauthorized {
		// The key is fixed for the run. Without this, claude retries for minutes, and with -p in silence.
		w.Header().Set("X-Should-Retry", "false")
	}
	w.WriteHeader(reply.StatusCode)
	return outcome{billed: success, whole: streamReply(w, io.TeeReader(reply.Body, tap(reply.Header)), hide)}
}

// streamReply passes on each piece of a reply as it comes, and keeps reading if the agent has gone. It reports whether
// the reply came whole.
func streamReply(w http.ResponseWriter, reply io.Reader, hide *scrub.Blanker) bool {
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
