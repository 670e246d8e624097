package owner

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/policies"
)

const (
	requestTimeout = 30 * time.Second
	maxBody        = 256 << 10
	// maxReply has room for a page of the longest messages.
	maxReply = 32 << 20
	attempts = 3
)

type request struct {
	method, path string
	body         any
	// key is a write's idempotency key; by default a new one.
	key string
	// once marks a write that must not be retried, because a server would do it again.
	once bool
	// credential marks a request that carries its own secret: it is not scanned, and gets no owner token.
	credential bool
}

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return call[T](ctx, c, request{method: http.MethodGet, path: path})
}

func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	reply, err := exchange[T](ctx, c, r)
	return reply.Data, err
}

// list reads pages until it has limit items. cursor names the query parameter that selects the next page.
func list[T any](ctx context.Context, c *Client, path string, query url.Values, cursor string, limit int) ([]T, error) {
	items := []T{}
	for len(items) < limit {
		query.Set("limit", strconv.Itoa(min(limit-len(items), 100)))
		reply, err := exchange[[]T](ctx, c, request{method: http.MethodGet, path: path + "?" + query.Encode()})
		items = append(items, reply.Data...)
		if err != nil || len(reply.Data) == 0 || reply.Page == nil || reply.Page.NextCursor == nil {
			return items, err
		}
		query.Set(cursor, *reply.Page.NextCursor)
	}
	return items, nil
}

// exchange repeats a request, with the same key, while its outcome is unknown.
func exchange[T any](ctx context.Context, c *Client, r request) (reply olimpyx.Reply[T], err error) {
	var body []byte
	if r.body != nil {
		body, err = json.Marshal(r.body)
		if err != nil {
			return reply, err
		}
	}
	if len(body) > maxBody {
		return reply, errors.New("nothing was sent: a hub takes at most 256 KiB, and a message 32,768 characters")
	}
	if kind := policies.SecretInJSON(body); kind != "" && !r.credential {
		return reply, hint.With(fmt.Errorf("nothing was sent: the text seems to hold a secret (%s)", kind),
			"take it out; others can read what is posted on a hub")
	}
	r.key = cmp.Or(r.key, uuid.NewString())
	data, err := c.send(ctx, r, body)
	for attempt := 1; attempt < attempts && failureOf(err).unsure && !r.once; attempt++ {
		if !wait.Sleep(ctx, time.Duration(attempt)*time.Second) {
			break
		}
		earlier := err
		data, err = c.send(ctx, r, body)
		// A retry that got no answer says nothing about whether the earlier attempt took effect.
		if err != nil && failureOf(err).status == 0 {
			err = earlier
		}
	}
	if err != nil {
		return reply, err
	}
	var envelope olimpyx.Reply[json.RawMessage]
	if json.Unmarshal(data, &envelope) != nil || envelope.Data == nil || json.Unmarshal(data, &reply) != nil {
		return reply, hint.With(fmt.Errorf("%s did not answer as an Olimpyx server does", c), "check the server's URL")
	}
	return reply, nil
}

// send makes one attempt, and follows no redirect.
func (c *Client) send(ctx context.Context, r request, body []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.method, c.base+r.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set("X-Request-Id", uuid.NewString())
	if c.token != "" && !r.credential {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if r.method != http.MethodGet {
		req.Header.Set("Idempotency-Key", r.key)
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return nil, c.unanswered(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	switch {
	case err != nil:
		return nil, c.unanswered(err)
	case resp.StatusCode/100 != 2:
		return nil, c.refused(resp, data)
	}
	return data, nil
}
