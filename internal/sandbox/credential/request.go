package credential

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/egress"
)

// maxReplay is the largest body that is kept, to be sent again with a renewed secret.
const maxReplay = 1 << 20

// evasiveHeaders would make a reply come in pieces or in a form that the mask cannot read.
var evasiveHeaders = []string{
	"Range", "If-Range", "Request-Range", "X-Ms-Range", "Accept-Charset", "Accept-Encoding", "A-Im", "Expect",
	"Sec-Websocket-Extensions", "Grpc-Accept-Encoding",
}

// RoundTrip sends one request of the agent through next, which must connect to the target and follow no redirect.
// Neither the reply nor the error holds a secret.
func (b *Broker) RoundTrip(r *http.Request, outside egress.Target, next http.RoundTripper) (*http.Response, error) {
	to := target{outside.Host, outside.Port, r.URL.Scheme == "https"}
	x := &exchange{broker: b, next: next, to: to, request: r.Clone(r.Context())}
	x.simplify()
	x.judge()
	reply, err := x.send()
	if _, refused := errors.AsType[run.Refusal](err); refused {
		return nil, err
	} else if err != nil {
		x.noteUnverified(err)
		return nil, errors.New(x.mask().all(err.Error()))
	}
	if x.denied != "" && (reply.StatusCode == http.StatusUnauthorized || reply.StatusCode == http.StatusForbidden) {
		_ = reply.Body.Close()
		return explanation(r, x.denied), nil
	}
	if err := x.clean(reply); err != nil {
		_ = reply.Body.Close()
		return nil, err
	}
	reply.Request = r
	return reply, nil
}

// An exchange is one request and its reply.
type exchange struct {
	broker *Broker
	next   http.RoundTripper
	to     target
	// request has placeholders, and never a secret.
	request *http.Request

	// granted are the credentials that the request gets, and denied says why it does not get another.
	granted []*credential
	denied  string
	// encodings are the forms of a secret that were made for this request.
	encodings []string
	// latest is the mask that was made when the secrets had been renewed this often.
	latest   *mask
	renewals int64
}

// simplify makes the request ask for a reply that the mask can read.
func (x *exchange) simplify() {
	header := x.request.Header
	encoding := "identity"
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") {
		encoding = "gzip"
	}
	maps.DeleteFunc(header, func(name string, _ []string) bool { return isOneOf(name, evasiveHeaders) })
	header.Set("Accept-Encoding", encoding)
	if !strings.EqualFold(header.Get("Upgrade"), "websocket") {
		header.Del("Upgrade")
		header.Del("Connection")
	}
	x.request.Trailer = nil
}

// judge sorts the placeholders in the request into those that are swapped and those that are not.
func (x *exchange) judge() {
	for _, c := range x.broker.all {
		asLogin, elsewhere := c.find(x.request)
		if !asLogin {
			if elsewhere != "" {
				x.withhold(c, denial{reason: fmt.Sprintf("%.40q is no header or parameter for a login", elsewhere)})
			}
			continue
		}
		if why := deny(x.broker.inForce()[c.name], x.to, x.request); why != nil {
			c.strip(x.request)
			x.withhold(c, *why)
		} else {
			x.granted = append(x.granted, c)
		}
	}
}

func (x *exchange) withhold(c *credential, why denial) {
	note := spec.LeftOut{
		Kind:    spec.LeftOutCredential,
		Subject: fmt.Sprintf("%s for %.20s %s%.200s", c.name, x.request.Method, x.to.origin(), x.request.URL.EscapedPath()),
		Reason:  why.reason,
		Public:  true,
	}
	x.denied = fmt.Sprintf("belay did not send the credential %s: %s", note.Subject, note.Reason)
	if why.key != "" && !strings.HasPrefix(c.name, modelKeyMark) {
		note.Fix = fmt.Sprintf("add %q to %s under [credentials.%s], and restart", why.add, why.key, c.name)
		x.denied += ". An operator can " + note.Fix
	}
	x.broker.config.Withheld(note)
}

// noteUnverified explains a failure that the agent's own settings cannot mend.
func (x *exchange) noteUnverified(err error) {
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		x.broker.config.Withheld(spec.LeftOut{
			Kind:    spec.LeftOutCredential,
			Subject: "TLS to " + x.to.origin(),
			Reason:  "belay does not know the authority that signed the certificate of this credential's host",
			Fix:     "export SSL_CERT_FILE with that authority's certificate, and spawn the agent again",
			Public:  true,
		})
	}
}

// send makes the request. If the server refuses a secret that a command then renews, it makes it once more.
func (x *exchange) send() (*http.Response, error) {
	ctx := x.request.Context()
	secrets := map[*credential]string{}
	for _, c := range x.broker.all {
		// The others of this host are fetched too, since the reply could repeat one from an earlier run.
		if !c.GoesTo(x.to.host, x.to.port, true) {
			continue
		}
		secret, err := c.secret.get(ctx, "")
		if !slices.Contains(x.granted, c) {
			continue
		} else if err != nil {
			x.withhold(c, denial{reason: err.Error()})
			return nil, errors.New(x.denied)
		}
		secrets[c] = secret
	}
	repeatable, err := x.keepBody()
	if err != nil {
		return nil, err
	}
	reply, err := x.attempt(secrets)
	if err != nil || reply.StatusCode != http.StatusUnauthorized || !x.renew(secrets) || !repeatable {
		return reply, err
	}
	_ = reply.Body.Close()
	return x.attempt(secrets)
}

// keepBody reports whether the request can be made twice. It reads a small body first, if that may be needed.
func (x *exchange) keepBody() (repeatable bool, err error) {
	r := x.request
	if r.Body == nil || r.Body == http.NoBody {
		return true, nil
	}
	renewable := slices.ContainsFunc(x.granted, func(c *credential) bool { return c.secret.fetch != nil })
	if !renewable || r.ContentLength <= 0 || r.ContentLength > maxReplay {
		return false, nil
	}
	body, err := io.ReadAll(r.Body)
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return true, err
}

// renew replaces the secrets that a server has refused, and reports whether any has changed.
func (x *exchange) renew(secrets map[*credential]string) (changed bool) {
	for c, refused := range secrets {
		secret, err := c.secret.get(x.request.Context(), refused)
		if err != nil {
			x.withhold(c, denial{reason: err.Error()})
		} else if secret != refused {
			secrets[c] = secret
			changed = true
		}
	}
	return changed
}

func (x *exchange) attempt(secrets map[*credential]string) (*http.Response, error) {
	sent := func() {
		for _, c := range x.granted {
			x.broker.config.Sent(c.name, x.to.origin())
		}
	}
	ctx := httptrace.WithClientTrace(untraced{x.request.Context()}, &httptrace.ClientTrace{WroteHeaders: sent})
	out := x.request.Clone(ctx)
	if out.GetBody != nil {
		out.Body, _ = out.GetBody()
	}
	for c, secret := range secrets {
		x.encodings = append(x.encodings, c.swap(out, secret)...)
	}
	return x.next.RoundTrip(out)
}

// untraced hides the hook by which a reverse proxy passes on 1xx replies, which would go past the mask.
type untraced struct{ context.Context }

func (c untraced) Value(key any) any {
	value := c.Context.Value(key)
	if _, isTrace := value.(*httptrace.ClientTrace); isTrace {
		return nil
	}
	return value
}

// explanation stands in for a server's refusal of a request from which belay took the login.
func explanation(r *http.Request, why string) *http.Response {
	return &http.Response{
		StatusCode:    http.StatusForbidden,
		Header:        http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "X-Belay-Refusal": {why}},
		Body:          io.NopCloser(strings.NewReader(why + "\n")),
		ContentLength: int64(len(why) + 1),
		Request:       r,
	}
}
