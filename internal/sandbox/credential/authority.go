package credential

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/belay/belay/policies"
)

// validity outlasts any run. The keys end with the keeper.
const validity = 365 * 24 * time.Hour

// An authority vouches to one agent for the hosts of its credentials. Its key is never written anywhere.
type authority struct {
	certificate *x509.Certificate
	// key signs certificates, and serverKey is the key in all of them.
	key, serverKey *ecdsa.PrivateKey
}

// newAuthority makes an authority whose certificate limits it to the given hosts.
func newAuthority(hosts []policies.Rule) (_ *authority, err error) {
	a := new(authority)
	for _, key := range []**ecdsa.PrivateKey{&a.key, &a.serverKey} {
		*key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
	}
	template := newTemplate("belay run " + rand.Text()[:8])
	template.IsCA, template.MaxPathLenZero = true, true
	template.KeyUsage = x509.KeyUsageCertSign
	constrain(template, hosts)
	der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
	if err == nil {
		a.certificate, err = x509.ParseCertificate(der)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a certificate authority for the credentials' hosts: %w", err)
	}
	return a, nil
}

func newTemplate(name string) *x509.Certificate {
	return &x509.Certificate{
		// There is no common name, which some libraries would hold to the name constraints.
		Subject:               pkix.Name{Organization: []string{name}},
		NotBefore:             time.Now().Add(-24 * time.Hour),
		NotAfter:              time.Now().Add(validity),
		BasicConstraintsValid: true,
	}
}

// constrain permits the hosts. A kind of name with no entry would be free, so each kind gets one that matches nothing.
func constrain(template *x509.Certificate, hosts []policies.Rule) {
	template.PermittedDNSDomainsCritical = true
	template.PermittedDNSDomains = []string{"invalid"}
	template.PermittedIPRanges = []*net.IPNet{onlyAddress(net.IPv4zero)}
	for _, rule := range hosts {
		host, _ := split(rule)
		names, addresses := namesOf(strings.TrimPrefix(host, "*."))
		template.PermittedDNSDomains = append(template.PermittedDNSDomains, names...)
		for _, address := range addresses {
			template.PermittedIPRanges = append(template.PermittedIPRanges, onlyAddress(address))
		}
	}
}

func onlyAddress(ip net.IP) *net.IPNet {
	if four := ip.To4(); four != nil {
		ip = four
	}
	return &net.IPNet{IP: ip, Mask: net.CIDRMask(8*len(ip), 8*len(ip))}
}

// namesOf returns what a client may call a host.
func namesOf(host string) (names []string, addresses []net.IP) {
	switch ip := net.ParseIP(host); {
	case ip == nil:
		return []string{host}, nil
	case ip.IsLoopback():
		return []string{"localhost"}, []net.IP{ip}
	default:
		return nil, []net.IP{ip}
	}
}

// issue makes a server's certificate. That takes less time than a handshake, so none is kept.
func (a *authority) issue(host string) (*tls.Certificate, error) {
	template := newTemplate("belay")
	template.DNSNames, template.IPAddresses = namesOf(host)
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, a.serverKey.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.serverKey}, err
}
