package sshagent

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/belay/belay/policies"
)

// Network tells a Lender which hosts the agent may log in to.
type Network struct {
	// Rules returns the current allow-list.
	Rules func() policies.Network
	// Connected returns the "host:port" of each connection that the agent has open. That gives the names which a
	// wildcard rule allows, since a hashed known_hosts cannot.
	Connected func() []string
	// Dial connects as the agent would.
	Dial func(ctx context.Context, network, target string) (net.Conn, error)
}

// keyscanTimeout bounds asking one server for its host key.
const keyscanTimeout = 15 * time.Second

// identify returns the allowed "host:port" that has a host key, or "".
//
// The operator's known hosts decide. Only for a host that they lack, and that a rule names with its port, is the
// server itself asked. An agent's own known_hosts has no say.
//
// A server on loopback may be the agent's own, which can claim the session of any other server. So it is asked only
// if the login is hostBound, and thus good nowhere else.
func (n Network) identify(ctx context.Context, key ssh.PublicKey, knownHosts string, hostBound bool) string {
	known := parseKnownHosts(knownHosts)
	if known.revokes(key) {
		return ""
	}
	named, connected := namedTargets(n.Rules()), n.Connected()
	for _, target := range slices.Concat(connected, named) {
		if known.vouchesFor(target, key) {
			return target
		}
	}
	for _, target := range named {
		inUse := slices.Contains(connected, target)
		if strings.HasPrefix(target, "127.") || strings.HasPrefix(target, "[::1]") {
			inUse = hostBound // at level landlock the keeper does not see a connection to loopback
		}
		if inUse && !known.has(target) && n.presents(ctx, target, key) {
			return target
		}
	}
	return ""
}

// namedTargets returns the rules that name one host, and a port that is not the web's.
func namedTargets(n policies.Network) (targets []string) {
	for _, rule := range n.Allow {
		host, port, err := net.SplitHostPort(rule.String())
		if err == nil && !strings.HasPrefix(host, "*") && !isWebPort(port) {
			targets = append(targets, rule.String())
		}
	}
	return targets
}

// MayBeUsed reports whether a network names a host that an agent might reach with ssh.
func MayBeUsed(n policies.Network) bool {
	return slices.ContainsFunc(n.Allow, func(rule policies.Rule) bool {
		_, port, err := net.SplitHostPort(rule.String())
		isLocal := len(policies.Network{Allow: []policies.Rule{rule}}.Loopback()) > 0
		return err == nil && !isWebPort(port) && !isLocal
	})
}

// presents reports whether the server at a target proves that it holds a key.
func (n Network) presents(ctx context.Context, target string, key ssh.PublicKey) (same bool) {
	ctx, cancel := context.WithTimeout(ctx, keyscanTimeout)
	defer cancel()
	conn, err := n.Dial(ctx, "tcp", target)
	if err != nil {
		return false
	}
	defer conn.Close()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	algorithms := map[string][]string{
		ssh.KeyAlgoRSA:     {ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256},
		ssh.CertAlgoRSAv01: {ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01},
	}[key.Type()]
	_, _, _, _ = ssh.NewClientConn(conn, target, &ssh.ClientConfig{
		HostKeyAlgorithms: append(algorithms, key.Type()),
		HostKeyCallback: func(_ string, _ net.Addr, presented ssh.PublicKey) error {
			same = sameKey(presented, key)
			return errors.New("only the key was wanted")
		},
	})
	return same
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

func isWebPort(port string) bool { return port == "80" || port == "443" }
