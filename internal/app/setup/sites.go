package setup

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/policies"
)

// lookupTimeout bounds the search for the addresses of one tool's hosts.
const lookupTimeout = 400 * time.Millisecond

// A site is a URL that a tool reaches, with no secret in it.
type site struct {
	*url.URL
	role role
}

// A role says how a site was found.
type role string

const (
	builtIn    role = "its default"
	configured role = "its registry"
	hasLogin   role = "it has a login there"
	downloads  role = "its downloads"
	remote     role = "a remote of this repository"
)

var usualPorts = map[string]string{"http": "80", "https": "443", "ssh": "22", "git": "9418"}

func (s site) port() string { return cmp.Or(s.Port(), usualPorts[s.Scheme]) }

// rule returns the site as a rule of network.allow.
func (s site) rule() string { return s.ruleFor(s.Hostname()) }

func (s site) ruleFor(host string) string {
	if !strings.Contains(host, ":") && !isLoopback(host) && (s.port() == "80" || s.port() == "443") {
		return host
	}
	return net.JoinHostPort(host, s.port())
}

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// parseSite returns false for what is not a URL on the network, such as a folder or "direct".
func parseSite(text string, r role) (site, bool) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return site{}, false
	}
	scheme := u.Scheme[strings.IndexByte(u.Scheme, '+')+1:] // as in sparse+https
	s := site{&url.URL{Scheme: scheme, Host: strings.ToLower(u.Host), Path: u.Path}, r}
	_, err = policies.ParseRule(s.rule())
	return s, err == nil && usualPorts[scheme] != "" && s.Hostname() != "*"
}

func (f *finding) addSite(text string, r role) {
	s, ok := parseSite(text, r)
	if ok && !slices.ContainsFunc(f.sites, func(other site) bool { return other.String() == s.String() }) {
		f.sites = append(f.sites, s)
	}
}

// addAnswered adds a site that a registry has named. A registry on the internet cannot open the user's own network
// that way.
func (f *finding) addAnswered(text string, by site) {
	s, ok := parseSite(text, downloads)
	if !ok || s.rule() == by.rule() {
		return
	}
	addr, _ := netip.ParseAddr(s.Hostname())
	isLocal := isLoopback(s.Hostname()) || addr.IsValid()
	if strings.Contains(s.Host, "*") || isLocal && s.Hostname() != by.Hostname() {
		f.note(fmt.Sprintf("%s sends %s to %s, which you would have to allow yourself", by.Host, f.name, s.Host))
		return
	}
	f.addSite(s.Scheme+"://"+s.Host, downloads)
}

// allowSites proposes a rule for each site. A name on a private network needs one for its address too.
func (f *finding) allowSites(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	seen := map[string]bool{}
	for _, s := range f.sites {
		if seen[s.rule()] {
			continue
		}
		seen[s.rule()] = true
		f.grant(Grant{Key: "network.allow", Value: s.rule(), Why: f.name + ": " + string(s.role)})
		if _, err := netip.ParseAddr(s.Hostname()); err == nil || isLoopback(s.Hostname()) || s.role == builtIn {
			continue
		}
		addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", s.Hostname()) // a proxy may be what resolves it
		for _, addr := range addrs {
			f.allowAddress(s, addr.Unmap())
		}
	}
}

// sharedSpace is the range of carrier-grade NAT, which private overlay networks use.
var sharedSpace = netip.MustParsePrefix("100.64.0.0/10")

func (f *finding) allowAddress(s site, addr netip.Addr) {
	rule := net.JoinHostPort(addr.String(), s.port())
	switch {
	case !addr.IsPrivate() && !addr.IsLoopback() && !sharedSpace.Contains(addr):
	case s.role == downloads:
		f.note(fmt.Sprintf("%s has a private address: to reach it, add %q to allow under [network]", s.Host, rule))
	default:
		f.grant(Grant{Key: "network.allow", Value: rule, Why: "the private address of " + s.Hostname()})
	}
}
