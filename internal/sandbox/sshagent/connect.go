package sshagent

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// Connect joins in and out to a host's port through the keeper's proxy, whose URL is given. It runs in the sandbox,
// as ssh's ProxyCommand.
func Connect(ctx context.Context, proxyURL, host, port string, in io.Reader, out io.Writer) error {
	target := net.JoinHostPort(host, port)
	proxy, err := url.Parse(proxyURL)
	if err != nil || proxy.Host == "" {
		return fmt.Errorf("cannot reach %s: HTTPS_PROXY does not name belay's proxy", target)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", proxy.Host)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", target, err)
	}
	defer conn.Close()
	replies := bufio.NewReader(conn)
	if err := requestTunnel(conn, replies, proxy.User, target); err != nil {
		return fmt.Errorf("cannot reach %s: %w", target, err)
	}
	go func() {
		_, _ = io.Copy(conn, in)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(out, replies) // ssh itself reports a connection that broke
	return nil
}

func requestTunnel(conn net.Conn, replies *bufio.Reader, user *url.Userinfo, target string) error {
	password, _ := user.Password()
	basic := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target,
		Header: http.Header{"Proxy-Authorization": {"Basic " + basic}},
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	reply, err := http.ReadResponse(replies, request) //nolint:bodyclose // the body is the tunnel
	if err != nil || reply.StatusCode == http.StatusOK {
		return err
	}
	why, _ := bufio.NewReader(io.LimitReader(reply.Body, 1000)).ReadString('\n')
	return errors.New(cmp.Or(strings.TrimSpace(why), reply.Status))
}
