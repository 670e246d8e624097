package hubproxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/base/rpc"
)

// callTimeout is longer than a keeper needs for any call, not counting the time that it listens.
const callTimeout = 5 * time.Minute

// Client is how a command inside the sandbox calls its keeper.
type Client struct {
	// URL is the address of the agent's proxy port, and Token is the run's token for it.
	URL, Token string
}

// Invoke implements [rpc.Caller]. The keeper counts the result as handed over as soon as it has been decoded.
func (c Client) Invoke(ctx context.Context, method string, params, result any) error {
	return c.invoke(ctx, method, params, result, func() error { return nil })
}

// CallAndUse makes a call, and passes its result to use.
// The keeper counts the result as handed over only when use has returned nil.
func CallAndUse[P, R any](ctx context.Context, c Client, m rpc.Method[P, R], params P, use func(R) error) error {
	var result R
	return c.invoke(ctx, string(m), params, &result, func() error { return use(result) })
}

func (c Client) invoke(ctx context.Context, method string, params, result any, use func() error) error {
	timeout := callTimeout
	if p, ok := params.(ListenParams); ok {
		timeout += p.Wait
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := plainjson.Marshal(params)
	if err != nil {
		return err
	}
	if len(body) > maxCall {
		return errTooLarge
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL+Path+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+c.Token)
	resp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return unanswered(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return unanswered(errors.New(resp.Status))
	}
	var a answer
	if err := json.NewDecoder(resp.Body).Decode(&a); err != nil {
		return unanswered(err)
	}
	if a.Failure != nil {
		return a.Failure
	}
	if err := json.Unmarshal(a.Data, result); err != nil {
		return unanswered(err)
	}
	if err := use(); err != nil || a.Receipt == "" {
		return err
	}
	// If this call is lost, the keeper only delivers the same result again.
	_, _ = taken.Call(context.WithoutCancel(ctx), c, a.Receipt)
	return nil
}

func unanswered(cause error) error {
	return &Failure{
		Code:    codeNetwork,
		Message: "no answer from the agent's keeper: " + cause.Error(),
		Hint:    "the run may be ending; a write is safe to repeat",
	}
}
