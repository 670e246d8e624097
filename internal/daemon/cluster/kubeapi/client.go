package kubeapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
)

const (
	// accountDir is where Kubernetes puts a pod's token.
	accountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// callTimeout bounds every request but a watch.
	callTimeout = 30 * time.Second
	// pingAfter is how long a connection may be silent before it is tested, and how long the test may take.
	pingAfter = 15 * time.Second
	// maxRefusal bounds the text of an error.
	maxRefusal = 64 << 10
)

// Config says how to reach an API server.
type Config struct {
	// Server is a URL.
	Server    string
	Namespace string
	// Authority is the PEM text of the certificates that may sign the server's.
	Authority []byte
	// TokenFile is read for each request, since Kubernetes replaces a token before it expires.
	TokenFile string
	// Dial, if set, opens the connections.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// A Client makes requests in one namespace. It is safe for concurrent use, and repeats no request but a watch.
type Client struct {
	config Config
	http   *http.Client
	calls  atomic.Int64
}

// InCluster returns the client for the pod that this process runs in.
func InCluster() (*Client, error) {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		err := errors.New("cannot find the Kubernetes API: this process is not in a pod")
		return nil, hint.With(err, "belay cluster manifests prints what to apply")
	}
	authority, err := os.ReadFile(filepath.Join(accountDir, "ca.crt"))
	if err != nil {
		return nil, fmt.Errorf("cannot read the pod's service account: %w", err)
	}
	namespace, err := os.ReadFile(filepath.Join(accountDir, "namespace"))
	if err != nil {
		return nil, fmt.Errorf("cannot read the pod's service account: %w", err)
	}
	return New(Config{
		Server:    "https://" + net.JoinHostPort(host, port),
		Namespace: strings.TrimSpace(string(namespace)),
		Authority: authority,
		TokenFile: filepath.Join(accountDir, "token"),
	})
}

// New returns a client. It connects at the first request, and uses no proxy.
func New(c Config) (*Client, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(c.Authority) {
		return nil, errors.New("cannot trust the Kubernetes API: its authority has no certificate")
	}
	transport := &http.Transport{
		DialContext:         c.Dial,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: callTimeout,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter},
	}
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{config: c, http: &http.Client{Transport: transport, CheckRedirect: noRedirect}}, nil
}

// Namespace returns the namespace of every request.
func (c *Client) Namespace() string { return c.config.Namespace }

// Calls returns how many requests the client has made. A watch counts once each time that it is opened.
func (c *Client) Calls() int64 { return c.calls.Load() }

// Close ends the connections that no request uses.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type request struct {
	method, resource, name string
	query                  url.Values
	body                   any
	// path, if set, is used in place of the resource's path in the namespace.
	path string
}

// call makes a request, and decodes the answer into reply unless that is nil.
func (c *Client) call(ctx context.Context, r request, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	if reply == nil {
		_, err = io.Copy(io.Discard, body)
		return err
	}
	return json.NewDecoder(body).Decode(reply)
}

// open makes a request, and returns the body of an answer that is not a refusal.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	req, err := c.newRequest(ctx, r)
	if err != nil {
		return nil, err
	}
	c.calls.Add(1)
	reply, err := c.http.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, fmt.Errorf("the Kubernetes API does not answer: %w", err)
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	refusal := &Error{}
	if json.NewDecoder(io.LimitReader(reply.Body, maxRefusal)).Decode(refusal) != nil || refusal.Message == "" {
		refusal.Message = "the Kubernetes API answered " + reply.Status
	}
	refusal.Code = reply.StatusCode
	refusal.Message = scrub.Line(refusal.Message, 1000)
	return nil, refusal
}

func (c *Client) newRequest(ctx context.Context, r request) (*http.Request, error) {
	address := c.config.Server + "/api/v1/namespaces/" + url.PathEscape(c.config.Namespace) + "/" + r.resource
	if r.name != "" {
		address += "/" + url.PathEscape(r.name)
	}
	if r.path != "" {
		address = c.config.Server + r.path
	}
	var body []byte
	if r.body != nil {
		var err error
		if body, err = json.Marshal(r.body); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	token, err := os.ReadFile(c.config.TokenFile)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = r.query.Encode()
	req.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json")
	req.Header.Set("User-Agent", "belay")
	return req, nil
}
