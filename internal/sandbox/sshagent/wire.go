package sshagent

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"golang.org/x/crypto/ssh"
)

// The messages of the ssh agent protocol that a Lender tells apart.
const (
	msgFailure   = 5
	msgSuccess   = 6
	msgList      = 11
	msgSign      = 13
	msgSignature = 14
	msgExtension = 27
)

// maxMessage is OpenSSH's own limit.
const maxMessage = 256 << 10

// sessionBind is the extension by which ssh, since 8.9, tells an agent which server it has reached.
const sessionBind = "session-bind@openssh.com"

func readMessage(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size == 0 || size > maxMessage {
		return nil, errors.New("a message is empty or too large")
	}
	message := make([]byte, size)
	_, err := io.ReadFull(r, message)
	return message, err
}

func writeMessage(w io.Writer, message []byte) error {
	_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	return err
}

// A session is a connection to a server that has proved it holds a host key.
type session struct {
	hostKey ssh.PublicKey
	id      []byte
	// forwarded means that the requests which follow come from that server.
	forwarded bool
}

// parseBind returns the session of a session-bind message, if the server's signature is good.
func parseBind(message []byte) (s session, ok bool) {
	var bind struct {
		Name                   string `sshtype:"27"`
		HostKey, ID, Signature []byte
		Forwarded              bool
	}
	var signature ssh.Signature
	if ssh.Unmarshal(message, &bind) != nil || bind.Name != sessionBind {
		return s, false
	}
	hostKey, err := ssh.ParsePublicKey(bind.HostKey)
	if err != nil || ssh.Unmarshal(bind.Signature, &signature) != nil || hostKey.Verify(bind.ID, &signature) != nil {
		return s, false
	}
	return session{hostKey: hostKey, id: bind.ID, forwarded: bind.Forwarded}, true
}

type signRequest struct {
	Key   []byte `sshtype:"13"`
	Data  []byte
	Flags uint32
}

// namespace returns what the data is for, if it is that of ssh-keygen -Y sign.
func (r signRequest) namespace() (namespace string, ok bool) {
	var signed struct{ Namespace, Reserved, Algorithm, Hash string }
	rest, ok := bytes.CutPrefix(r.Data, []byte("SSHSIG"))
	ok = ok && ssh.Unmarshal(rest, &signed) == nil
	return signed.Namespace, ok
}

// A login is what a client signs to prove that it holds a key.
type login struct {
	Session               []byte
	Type                  uint8
	User, Service, Method string
	Signed                bool
	Algorithm             string
	Key                   []byte
	Rest                  []byte `ssh:"rest"`
}

func (r signRequest) login() (l login, ok bool) {
	const userAuthRequest = 50
	ok = ssh.Unmarshal(r.Data, &l) == nil && l.Type == userAuthRequest && l.Service == "ssh-connection"
	return l, ok && (l.Method == "publickey" || l.Method == hostBoundMethod)
}

// hostBoundMethod is the kind of login that names the server's key, so that no other server takes it.
const hostBoundMethod = "publickey-hostbound-v00@openssh.com"

// boundTo reports whether only the server with this key would take the login.
func (l login) boundTo(hostKey ssh.PublicKey) bool {
	var rest struct{ HostKey []byte }
	return l.Method == hostBoundMethod && ssh.Unmarshal(l.Rest, &rest) == nil &&
		bytes.Equal(rest.HostKey, hostKey.Marshal())
}
