package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// maxAnswer bounds the head of an upstream proxy's answer to CONNECT.
const maxAnswer = 64 << 10

// upstream returns the proxy for a target, or nil.
func (g *Gate) upstream(scheme, target string) (*url.URL, error) {
	if g.Upstream == nil {
		return nil, nil
	}
	via, err := g.Upstream(&url.URL{Scheme: scheme, Host: target})
	if err == nil && via == nil {
		return nil, nil
	}
	// An @ past the host means that a part of the password was taken for the host.
	if err != nil || via.Scheme != "http" && via.Scheme != "https" ||
		strings.Contains(via.Path+via.RawQuery+via.Fragment, "@") {
		variable := strings.ToUpper(scheme) + "_PROXY"
		return nil, fmt.Errorf("the operator's %s is not an http or https URL, with any password percent-encoded", variable)
	}
	return via, nil
}

func hostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

// dialUpstream connects to a route's proxy, which is the operator's choice and needs no rule.
func (g *Gate) dialUpstream(ctx context.Context, r route) (net.Conn, error) {
	raw, err := g.connect(ctx, hostPort(r.via), dialTimeout)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the upstream proxy: %w", err)
	}
	c := raw
	keep := context.AfterFunc(ctx, func() { _ = raw.Close() })
	if r.via.Scheme == "https" {
		secure := tls.Client(raw, &tls.Config{ServerName: r.via.Hostname(), RootCAs: g.roots})
		c = secure
		err = secure.Handshake()
	}
	if err == nil && !r.relay {
		err = askTunnel(c, r)
	}
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = raw.Close()
		return nil, fmt.Errorf("cannot reach %s through the upstream proxy: %w", r.target, err)
	}
	return c, nil
}

// askTunnel sends CONNECT to the upstream proxy. Its errors quote nothing of the answer, which may repeat the
// request and its password.
func askTunnel(c net.Conn, r route) error {
	request := &http.Request{
		Method: http.MethodConnect,
		URL:    &url.URL{Opaque: r.target},
		Host:   r.target,
		Header: http.Header{},
	}
	if user := r.via.User; user != nil {
		password, _ := user.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	if err := request.Write(c); err != nil {
		return err
	}
	reader := bufio.NewReader(io.LimitReader(bytewise{c}, maxAnswer))
	answer, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return errors.New("it did not answer in HTTP")
	} else if answer.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	}
	return nil
}

// bytewise keeps a buffer from taking the tunnel's first bytes with the answer.
type bytewise struct{ io.Reader }

func (b bytewise) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(len(p), 1)]) }

// handOver gives a plain request to the upstream proxy that t dials.
func handOver(t *http.Transport, via *url.URL, request *http.Request) (*http.Response, error) {
	if strings.EqualFold(request.Method, http.MethodTrace) {
		return nil, errors.New("TRACE is not passed to the upstream proxy, whose answer could hold its password")
	}
	// The scheme is http because the dial has done any TLS.
	t.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: via.Host, User: via.User})
	answer, err := t.RoundTrip(request)
	if err == nil && answer.StatusCode == http.StatusProxyAuthRequired {
		_ = answer.Body.Close()
		return nil, errors.New("the upstream proxy answered 407 Proxy Authentication Required")
	}
	return answer, err
}
