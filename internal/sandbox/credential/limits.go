package credential

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/urlpath"
	"github.com/belay/belay/policies"
)

// A target is where a connection leads.
type target struct {
	host    string
	port    uint16
	overTLS bool
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// targetOf returns the zero target for a URL that names none.
func targetOf(u *url.URL) target {
	rule, _ := policies.ParseRule(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])))
	host, port := split(rule)
	return target{host, port, u.Scheme == "https"}
}

// split returns a rule's host and port. The port is 0 if the rule names none.
func split(rule policies.Rule) (string, uint16) {
	host, digits, err := net.SplitHostPort(rule.String())
	if err != nil {
		return rule.String(), 0
	}
	port, _ := strconv.ParseUint(digits, 10, 16)
	return host, uint16(port)
}

func (t target) scheme() string {
	if t.overTLS {
		return "https"
	}
	return "http"
}

func (t target) address() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

func (t target) origin() string {
	return t.scheme() + "://" + strings.TrimSuffix(t.address(), ":"+defaultPorts[t.scheme()])
}

// isNamedBy reports whether a Host header names the target.
func (t target) isNamedBy(header string) bool {
	named := targetOf(&url.URL{Scheme: t.scheme(), Host: header})
	return named == t || isLoopback(named.host) && isLoopback(t.host) && named.port == t.port
}

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback()
}

var (
	// methodHeaders make some servers act on another method than the request's own.
	methodHeaders = []string{"X-Http-Method", "X-Http-Method-Override", "X-Method-Override"}
	// routeHeaders make some servers act on another host or path.
	routeHeaders = []string{
		"Forwarded", "X-Forwarded-Host", "X-Forwarded-Prefix", "X-Forwarded-Uri", "X-Host", "X-Http-Host-Override",
		"X-Original-Host", "X-Original-Uri", "X-Original-Url", "X-Rewrite-Url",
	}
	// neverMethods ask a server to repeat a request, or to pass it on.
	neverMethods = []string{"TRACE", "TRACK", "CONNECT"}
)

// A denial says why a request does not get a secret.
type denial struct {
	reason string
	// add, if set, is the entry that the credential's list under key lacks.
	key, add string
}

// deny returns nil if a request lies within a credential's limits.
func deny(c policies.Credential, to target, r *http.Request) *denial {
	switch {
	case len(c.Hosts) == 0:
		return &denial{reason: "the policy no longer has it, or has changed it since the launch"}
	case !c.GoesTo(to.host, to.port, true):
		return &denial{"that host is not among its hosts", "hosts", to.address()}
	case !c.GoesTo(to.host, to.port, to.overTLS):
		return &denial{reason: "it is sent without TLS only to loopback, or to a port that its hosts name"}
	case r.Host != "" && !to.isNamedBy(r.Host):
		return &denial{reason: "the request names another host than the one that it was sent to"}
	case r.URL.Opaque != "":
		return &denial{reason: "the request has no path"}
	}
	for name := range r.Header {
		if isOneOf(name, routeHeaders) {
			return &denial{reason: "the header " + name + " could lead it elsewhere"}
		}
	}
	for _, method := range methodsOf(r) {
		if slices.Contains(neverMethods, strings.ToUpper(method)) {
			return &denial{reason: "no secret is sent with " + method}
		} else if len(c.Methods) > 0 && !slices.Contains(c.Methods, method) {
			return &denial{fmt.Sprintf("%.20s is not among its methods", method), "methods", fmt.Sprintf("%.20s", method)}
		}
	}
	path := cmp.Or(r.URL.EscapedPath(), "/")
	switch {
	case len(c.Paths) == 0 || slices.ContainsFunc(c.Paths, func(p string) bool { return urlpath.Match(p, path) }):
		return nil
	case !urlpath.Match("/", path):
		return &denial{reason: "a server could read that path as another one"}
	}
	return &denial{"that path is not among its paths", "paths", fmt.Sprintf("%.200s", pathToList(path))}
}

// methodsOf returns every method that a server could take a request to have.
func methodsOf(r *http.Request) []string {
	methods := []string{r.Method}
	for name, values := range r.Header {
		if isOneOf(name, methodHeaders) {
			methods = append(methods, values...)
		}
	}
	for pair := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		// PHP reads a dot in a name as an underscore.
		if isOneOf(strings.ReplaceAll(name, ".", "_"), append([]string{"-method", "$httpMethod"}, methodHeaders...)) {
			method, _ := url.QueryUnescape(value)
			methods = append(methods, strings.ToUpper(method))
		}
	}
	return methods
}

// isOneOf compares names as CGI does, for which "_" and "-" are the same.
func isOneOf(name string, names []string) bool {
	name = strings.ReplaceAll(name, "_", "-")
	return slices.ContainsFunc(names, func(known string) bool { return strings.EqualFold(name, known) })
}
