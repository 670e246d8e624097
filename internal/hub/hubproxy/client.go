package hubproxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/belay/belay/internal/base/plainjson"
)

// callTimeout is longer than a keeper takes over any call, beyond the time that it listens.
const callTimeout = 5 * time.Minute

// Client is an agent's side of the door.
type Client struct {
	// Door is its URL, and Token the run's.
	Door, Token string
}

// Call makes a call, and gives use its result. Only when use has returned nil
// does the keeper count the result as handed over.
func (op Op[P, R]) Call(ctx context.Context, c Client, params P, use func(R) error) error {
	timeout := callTimeout
	if p, ok := any(params).(ListenParams); ok {
		timeout += p.Wait
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := plainjson.Marshal(params)
	if err != nil {
		return err
	} else if len(body) > maxCall {
		return errTooLarge
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.Door+Path+string(op), bytes.NewReader(body))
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
	var result R
	if err := json.NewDecoder(resp.Body).Decode(&a); err != nil {
		return unanswered(err)
	} else if a.Failure != nil {
		return a.Failure
	}
	if err := json.Unmarshal(a.Data, &result); err != nil {
		return unanswered(err)
	}
	if err := use(result); err != nil || a.Receipt == "" {
		return err
	}
	// If this is lost, the keeper only keeps what it would have let go.
	_ = taken.Call(context.WithoutCancel(ctx), c, a.Receipt, func(struct{}) error { return nil })
	return nil
}

func unanswered(cause error) error {
	return &Failure{Code: codeNetwork, Message: "no answer from the agent's keeper: " + cause.Error(), Hint: "the run may be ending; a write is safe to repeat"}
}
