package sshagent

import (
	"bytes"
	"context"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"

	"github.com/belay/belay/internal/base/relay"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// maxClients is how many connections a Lender serves at once. More wait.
const maxClients = 32

// A Lender passes an agent's requests on to the operator's ssh agent, if they are ones that git needs.
type Lender struct {
	SSH     spec.SSH
	Network Network
	// Used is told of each request before the agent gets the answer. If it fails, the agent gets none.
	Used func(run.SSHAgentUsed) error
	// Refused is told, in words for the operator, of a request that git may have needed.
	Refused func(spec.LeftOut)
}

// Serve answers on a listener until ctx is done, and then closes it.
func (l *Lender) Serve(ctx context.Context, listener net.Listener) {
	relay.Serve(ctx, listener, maxClients, func(conn net.Conn) { l.serveClient(ctx, conn) })
}

// A client is one connection from the sandbox. It has its own connection to the operator's ssh agent, which applies
// its own limits on a key by connection.
type client struct {
	*Lender
	upstream net.Conn
	session  session
}

func (l *Lender) serveClient(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	c := client{Lender: l}
	for {
		request, err := readMessage(conn)
		if err != nil || writeMessage(conn, c.answer(ctx, request)) != nil {
			return
		}
	}
}

// A refusal says why a request failed, and what the operator can do about it.
type refusal struct{ reason, fix string }

var failure = []byte{msgFailure}

func (c *client) answer(ctx context.Context, request []byte) []byte {
	if request[0] == msgExtension {
		return c.bind(ctx, request)
	}
	use, refused := c.vet(ctx, request)
	reply := failure
	if refused == nil {
		reply, refused = c.ask(ctx, request)
	}
	if refused == nil && request[0] == msgSign && reply[0] != msgSignature {
		refused = &refusal{"your ssh agent would not sign with the key", "load the key with ssh-add"}
	}
	if refused != nil {
		use.Refused = refused.reason
		c.Refused(spec.LeftOut{
			Kind: spec.LeftOutCredential, Subject: subjectOf(use), Reason: refused.reason, Fix: refused.fix, Public: true,
		})
	}
	if c.Used(use) != nil {
		return failure
	}
	return reply
}

func subjectOf(use run.SSHAgentUsed) string {
	switch use.Use {
	case "login":
		return "ssh login"
	case "sign":
		return "ssh signature"
	case "list":
		return "ssh agent"
	}
	return "changing the ssh agent"
}

// bind notes the server that the client has reached. No other extension is passed on.
func (c *client) bind(ctx context.Context, request []byte) []byte {
	s, ok := parseBind(request)
	if !ok {
		return failure
	}
	s.forwarded = s.forwarded || c.session.forwarded
	c.session = s
	_, _ = c.ask(ctx, request) // an ssh agent that is older than the extension refuses it, and still signs
	return []byte{msgSuccess}
}

// vet says what a request is for, and refuses one that may not be passed on.
func (c *client) vet(ctx context.Context, request []byte) (run.SSHAgentUsed, *refusal) {
	if bytes.Equal(request, []byte{msgList}) {
		return run.SSHAgentUsed{Use: "list"}, nil
	}
	var r signRequest
	if ssh.Unmarshal(request, &r) != nil {
		return run.SSHAgentUsed{Use: "other"}, &refusal{reason: "an agent cannot add, remove or lock keys"}
	}
	use := run.SSHAgentUsed{Use: "sign"}
	if key, err := ssh.ParsePublicKey(r.Key); err == nil {
		use.Key = ssh.FingerprintSHA256(key)
	}
	if c.session.forwarded {
		return use, &refusal{reason: "the ssh agent is not forwarded to other hosts"}
	}
	if namespace, ok := r.namespace(); ok && namespace == "git" {
		return use, nil
	}
	l, ok := r.login()
	if !ok {
		return use, &refusal{reason: "only logins and git's objects are signed"}
	}
	use.Use, use.User = "login", scrub.Line(l.User, 100)
	if c.session.hostKey == nil || !bytes.Equal(l.Session, c.session.id) {
		return use, &refusal{"the ssh client did not say which server it had reached", "use OpenSSH 8.9 or later"}
	}
	use.Host = c.Network.identify(ctx, c.session.hostKey, c.SSH.KnownHosts, l.boundTo(c.session.hostKey))
	if use.Host == "" {
		return use, &refusal{
			fmt.Sprintf("the server's key %s is not the known key of an allowed host", ssh.FingerprintSHA256(c.session.hostKey)),
			"connect to the host once with your own ssh, allow it as HOST:22, and restart the agent",
		}
	}
	return use, nil
}

// ask passes a request on to the operator's ssh agent. It may wait for the operator to touch a key.
func (c *client) ask(ctx context.Context, request []byte) ([]byte, *refusal) {
	gone := &refusal{
		"your ssh agent cannot be reached, as happens when the session that started it has ended",
		"belay restart NAME, from a shell in which ssh-add -l works",
	}
	if c.upstream == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", c.SSH.Socket)
		if err != nil {
			return failure, gone
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		c.upstream = conn
	}
	if writeMessage(c.upstream, request) != nil {
		return failure, gone
	}
	reply, err := readMessage(c.upstream)
	if err != nil {
		return failure, gone
	}
	return reply, nil
}
