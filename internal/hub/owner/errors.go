package owner

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/olimpyx"
)

// A failure is a request that did not succeed. With no status it got no answer.
type failure struct {
	error
	status int
	olimpyx.Problem
	// unsure means that it may have had its effect.
	unsure bool
}

func failureOf(err error) failure {
	f, _ := errors.AsType[failure](err)
	return f
}

func (f failure) Unwrap() error { return f.error }

func (c *Client) unanswered(cause error) error {
	op, _ := errors.AsType[*net.OpError](cause)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](cause)
	unsent := untrusted || op != nil && (op.Op == "dial" || op.Op == "proxyconnect")
	advice := "check the server's URL, and that it is up; --local acts on the embedded hub"
	if c.state != "" {
		advice = "the supervisor serves it; see " + c.state.Log()
	}
	return failure{error: hint.With(fmt.Errorf("no answer from %s: %w", c, cause), "%s", advice), unsure: !unsent}
}

func (c *Client) refused(resp *http.Response, body []byte) error {
	var envelope olimpyx.Failure
	_ = json.Unmarshal(body, &envelope) // a gateway's answer has no envelope, and so no code
	p := envelope.Error
	text := fmt.Sprintf("%s answered %d", c, resp.StatusCode)
	if p.Code != "" {
		text += fmt.Sprintf(" %s: %s", p.Code, p.Message)
	}
	var fields []struct{ Path, Reason string }
	err := json.Unmarshal(p.Details, &fields)
	if err == nil && len(fields) > 0 && !strings.Contains(text, fields[0].Reason) {
		text += fmt.Sprintf(" (%s: %s)", fields[0].Path, fields[0].Reason)
	}
	if c.token != "" {
		text = strings.ReplaceAll(text, c.token, "[token]")
	}
	var advice string
	switch wait := resp.Header.Get("Retry-After"); {
	case resp.StatusCode == http.StatusTooManyRequests && wait != "":
		advice = quotaAdvice(p, wait)
	case resp.StatusCode >= http.StatusInternalServerError:
		advice = "the hub is failing or busy; try again later"
	case p.Code == olimpyx.CodeUnauthorized:
		advice = "a login lasts 24 h; renew it with belay owner login --server " + c.base
	case p.Code == olimpyx.CodeRestricted:
		advice = "see belay owner incidents"
	case capacityAdvice[p.Code] != "":
		advice = capacityAdvice[p.Code]
	case p.Code == "":
		advice = "check the server's URL; redirects are not followed"
	}
	return failure{
		error:   hint.With(errors.New(text), "%s", advice),
		status:  resp.StatusCode,
		Problem: p,
		unsure:  resp.StatusCode >= http.StatusInternalServerError,
	}
}
