package uplink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
)

const (
	retries = 3
	// callTimeout bounds a call with all its retries.
	callTimeout = time.Minute
	// maxWait is the longest that a call waits for a session, or for a Retry-After.
	maxWait   = 15 * time.Second
	maxBarred = 256
)

// Backoff returns the pause after this many earlier failures: 1, 2, 4 ... seconds up to an
// hour, each varied by up to a fifth. It returns the hub's Retry-After if that is longer.
func Backoff(failures int, err error) time.Duration {
	doubling := wait.Backoff{First: time.Second, Max: time.Hour}
	d := doubling.Pause(failures)
	return max(d-d/5+rand.N(2*d/5), participant.RetryAfter(err))
}

// Retry says whether and when to repeat a call that someone waits for, after this many earlier failures.
func Retry(failures int, err error) (pause time.Duration, again bool) {
	return Backoff(failures, err), failures < retries && Transient(err) && participant.RetryAfter(err) <= maxWait
}

// Unsure marks a write that failed, but that the hub may have carried out.
type Unsure struct{ error }

func (u Unsure) Unwrap() error { return u.error }

// Do makes a call, and repeats it up to three times after a temporary failure or an expired
// session. A write must have its Key set. Do does not wait out a long Retry-After: the call
// fails, and until that time the same request fails too, without reaching the hub.
func (c *Conn) Do(ctx context.Context, r participant.Request) (data json.RawMessage, err error) {
	ctx, unbind := c.Bind(ctx)
	defer unbind()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	unsure := false
	for failures := 0; ; failures++ {
		err = c.ready(ctx, r)
		if err != nil {
			break
		}
		data, err = c.Once(ctx, r)
		if err == nil {
			if c.Replied != nil {
				c.Replied(r.Path, data)
			}
			return data, nil
		}
		unsure = unsure || r.Writes() && !participant.HadNoEffect(err)
		c.bar(r, err)
		pause, again := Retry(failures, err)
		if !again || !wait.Sleep(ctx, pause) {
			break
		}
	}
	err = c.cause(err)
	if unsure {
		err = Unsure{err}
	}
	return nil, err
}

// Transient reports whether the same call may work later.
func Transient(err error) bool {
	status, _, _ := participant.Refusal(err)
	return participant.Temporary(err) && status != http.StatusNotImplemented ||
		participant.SignalOf(err) == participant.Expired || errors.Is(err, ErrNoSession)
}

// ready waits until r may be sent, or says why it cannot be soon.
func (c *Conn) ready(ctx context.Context, r participant.Request) error {
	c.mu.Lock()
	b, barred := c.barred[r.Fingerprint()]
	c.mu.Unlock()
	if left := time.Until(b.until); barred && (left > maxWait || !wait.Sleep(ctx, left)) {
		return b.refusal
	}
	ctx, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	_, err := c.Session(ctx)
	return err
}

// A bar blocks a request until its Retry-After has passed.
type bar struct {
	until   time.Time
	refusal error
}

func (c *Conn) bar(r participant.Request, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.barred, func(_ string, b bar) bool { return time.Now().After(b.until) })
	if pause := participant.RetryAfter(err); pause > 0 && len(c.barred) < maxBarred {
		c.barred[r.Fingerprint()] = bar{time.Now().Add(pause), err}
	}
}

// Get is Do for a GET, and returns the answer's data.
func Get[T any](ctx context.Context, c *Conn, path string) (T, error) {
	return Decode[T](c.Do(ctx, participant.Request{Method: http.MethodGet, Path: path}))
}

// Decode returns the data of an answer.
func Decode[T any](answer json.RawMessage, err error) (T, error) {
	var reply olimpyx.Reply[T]
	if err == nil && json.Unmarshal(answer, &reply) != nil {
		err = fmt.Errorf("the hub did not answer with a %T, as an Olimpyx server does", reply.Data)
	}
	return reply.Data, err
}
