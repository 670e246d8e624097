package owner

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/store/statedir"
)

// A Client is one owner on one hub.
type Client struct {
	name, base, token string
	transport         *http.Transport
	// One of these is set: state for the embedded hub, and home for a server.
	state statedir.Dir
	home  Home
}

// Local returns a client for the owner of the embedded hub. A supervisor must be serving that hub.
func Local(ctx context.Context, dir statedir.Dir) (*Client, error) {
	h, err := hubserver.Open(dir.HubStore())
	if err != nil {
		return nil, err
	}
	defer h.Close()
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return unixsock.Dial(ctx, dir.HubSocket()) }
	c := &Client{
		name:      "the embedded hub",
		base:      "http://hub",
		state:     dir,
		transport: &http.Transport{DialContext: dial, DisableKeepAlives: true},
	}
	c.token, err = h.OwnerToken(ctx)
	return c, err
}

// Remote returns a client for the owner who has logged in to a server.
func Remote(server string, home Home) (c *Client, err error) {
	c, err = anonymous(server, home)
	if err == nil {
		c.token, err = home.token(c.base)
	}
	return c, err
}

func anonymous(server string, home Home) (*Client, error) {
	server = normalURL(server)
	if !olimpyx.IsHTTPServer(server) {
		// The URL is not shown, since it may hold a password.
		return nil, hint.With(errors.New("the server's URL is not valid"),
			"write it as https://HOST or http://HOST:PORT, with no user, query or fragment")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	return &Client{name: server, base: server, home: home, transport: transport}, nil
}

func normalURL(server string) string { return strings.TrimRight(strings.TrimSpace(server), "/") }

// String names the hub.
func (c *Client) String() string { return c.name }
