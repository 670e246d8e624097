package podlink

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// TicketFile is the key in a pod's Secret that holds its Ticket, as JSON.
const TicketFile = "ticket"

const (
	// greetingSize is fixed, so that a stranger can make the controller read no more.
	greetingSize = 256
	// greetingTimeout bounds the handshake and the greeting.
	greetingTimeout = 10 * time.Second
	// connectTimeout is short, since a packet to a controller that is being replaced is lost without a word.
	connectTimeout = 1500 * time.Millisecond
)

// A Ticket lets one pod reach the controller. Its Token is a secret.
type Ticket struct {
	Address string `json:"address"`
	// Key is the controller's public key.
	Key   ed25519.PublicKey `json:"key"`
	Pod   string            `json:"pod"`
	Token string            `json:"token"`
}

// Dial connects to the controller. holder is a random word that stands for the calling process.
func (t Ticket) Dial(ctx context.Context, holder string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	raw, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", t.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the controller: %w", err)
	}
	conn := tls.Client(raw, &tls.Config{
		MinVersion: tls.VersionTLS13,
		// No authority or name is trusted. The handshake proves that the peer has the key that checkKey asks for.
		InsecureSkipVerify: true,
		VerifyConnection:   t.checkKey,
	})
	err = conn.HandshakeContext(ctx)
	if err == nil {
		_, err = fmt.Fprintf(conn, "%-*s", greetingSize, t.Pod+" "+t.Token+" "+holder)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot reach the controller at %s: %w", t.Address, err), raw.Close())
	}
	return conn, nil
}

func (t Ticket) checkKey(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 || !t.Key.Equal(state.PeerCertificates[0].PublicKey) {
		return errors.New("it does not have the controller's key")
	}
	return nil
}

// A Caller is a process in a pod that has shown its ticket.
type Caller struct {
	net.Conn
	Pod, Holder string
}

// Accept makes the handshake on a new connection, and checks the caller's ticket.
func (k *Keys) Accept(raw net.Conn) (Caller, error) {
	c := Caller{Conn: tls.Server(raw, k.tls)}
	if err := c.SetDeadline(time.Now().Add(greetingTimeout)); err != nil {
		return Caller{}, err
	}
	greeting := make([]byte, greetingSize)
	if _, err := io.ReadFull(c, greeting); err != nil {
		return Caller{}, err
	}
	var token string
	_, err := fmt.Sscan(string(greeting), &c.Pod, &token, &c.Holder)
	if err != nil || !k.isToken(c.Pod, token) {
		return Caller{}, errors.New("the caller has no valid ticket")
	}
	return c, c.SetDeadline(time.Time{})
}
