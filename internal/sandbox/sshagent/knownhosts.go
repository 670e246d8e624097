package sshagent

import (
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // the format of a hashed name
	"encoding/base64"
	"net"
	"path"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// A knownHost is a line of a known_hosts file.
type knownHost struct {
	// marker is "", "cert-authority" or "revoked".
	marker   string
	patterns []string
	key      ssh.PublicKey
}

type knownHosts []knownHost

// parseKnownHosts skips a line that it cannot read, as ssh does. The library's own reader gives up at one.
func parseKnownHosts(text string) (known knownHosts) {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		var h knownHost
		if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
			h.marker, fields = fields[0][1:], fields[1:]
		}
		if len(fields) < 3 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		blob, _ := base64.StdEncoding.DecodeString(fields[2])
		if key, err := ssh.ParsePublicKey(blob); err == nil {
			h.patterns, h.key = strings.Split(fields[0], ","), key
			known = append(known, h)
		}
	}
	return known
}

// String returns the lines, with no comments.
func (k knownHosts) String() string {
	var text strings.Builder
	for _, h := range k {
		if h.marker != "" {
			text.WriteString("@" + h.marker + " ")
		}
		text.WriteString(strings.Join(h.patterns, ",") + " ")
		text.Write(ssh.MarshalAuthorizedKey(h.key))
	}
	return text.String()
}

// has reports whether any line is about a "host:port".
func (k knownHosts) has(target string) bool {
	return slices.ContainsFunc(k, func(h knownHost) bool { return h.marker != "revoked" && h.covers(target) })
}

func (k knownHosts) revokes(key ssh.PublicKey) bool {
	cert, isCert := key.(*ssh.Certificate)
	return slices.ContainsFunc(k, func(h knownHost) bool {
		revokesCert := isCert && (sameKey(h.key, cert.Key) || sameKey(h.key, cert.SignatureKey))
		return h.marker == "revoked" && (sameKey(h.key, key) || revokesCert)
	})
}

// vouchesFor reports whether a key is that of a "host:port", or a certificate for it from a known authority.
func (k knownHosts) vouchesFor(target string, key ssh.PublicKey) bool {
	cert, isCert := key.(*ssh.Certificate)
	if isCert {
		key = cert.Key
	}
	return slices.ContainsFunc(k, func(h knownHost) bool {
		if h.marker == "cert-authority" {
			return isCert && sameKey(h.key, cert.SignatureKey) && h.covers(target) && certifies(cert, target)
		}
		return h.marker == "" && sameKey(h.key, key) && h.covers(target)
	})
}

func certifies(cert *ssh.Certificate, target string) bool {
	return cert.CertType == ssh.HostCert && slices.ContainsFunc(hostNames(target), func(name string) bool {
		for _, principal := range cert.ValidPrincipals {
			if matches(principal, name) {
				name = principal
			}
		}
		return new(ssh.CertChecker).CheckCert(name, cert) == nil
	})
}

// hostNames returns the names that ssh may know the host of a target by.
func hostNames(target string) []string {
	host, _, _ := net.SplitHostPort(target)
	if host == "127.0.0.1" {
		return []string{host, "localhost"}
	}
	return []string{host}
}

// covers reports whether the line is about a "host:port". As in ssh, a name with no port stands for any,
// but here not for those of the web: a rule that allows a site does not allow its ssh server.
func (h knownHost) covers(target string) bool {
	_, port, _ := net.SplitHostPort(target)
	return slices.ContainsFunc(hostNames(target), func(name string) bool {
		return h.names("["+name+"]:"+port) || !isWebPort(port) && h.names(name)
	})
}

func (h knownHost) names(name string) (found bool) {
	for _, pattern := range h.patterns {
		if negated, ok := strings.CutPrefix(pattern, "!"); ok && matches(negated, name) {
			return false
		}
		found = found || matches(pattern, name)
	}
	return found
}

var literal = strings.NewReplacer(`\`, `\\`, `[`, `\[`, `]`, `\]`)

// matches reports whether a name fits a pattern with * and ?, or a hashed name.
func matches(pattern, name string) bool {
	if hashed, ok := strings.CutPrefix(pattern, "|1|"); ok {
		encodedSalt, sum, _ := strings.Cut(hashed, "|")
		salt, err := base64.StdEncoding.DecodeString(encodedSalt)
		mac := hmac.New(sha1.New, salt)
		mac.Write([]byte(name))
		return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum
	}
	ok, _ := path.Match(literal.Replace(strings.ToLower(pattern)), name)
	return ok
}
