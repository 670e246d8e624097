package credential

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// The files in the agent's home that hold the run's authority.
const (
	// bundleFile is for tools that then trust nothing else, and extraFile for those that add it to their own list.
	bundleFile = ".belay/certificates/all.pem"
	extraFile  = ".belay/certificates/extra.pem"
	javaFile   = ".belay/certificates/all.jks"
)

const nodeVariable = "NODE_EXTRA_CA_CERTS"

// bundleVariables each name the only certificates that some tool trusts.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
	"AWS_CA_BUNDLE", "DENO_CERT", "HTTPLIB2_CA_CERTS",
}

// overridingVariables win over bundleVariables in some tool, so they are replaced too if they are set.
var overridingVariables = []string{
	"NIX_SSL_CERT_FILE", "NPM_CONFIG_CAFILE", "npm_config_cafile", "CODEX_CA_CERTIFICATE", "CONDA_SSL_VERIFY",
}

// systemBundles are where Debian, Red Hat, SUSE and Alpine keep their authorities.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// A Sandbox is what Equip must know of the agent's.
type Sandbox struct {
	// Home is the agent's home, as the agent sees it.
	Home string
	// Read returns a file that the agent could read under this path, or nil.
	Read func(path string) []byte
	// Java means that the agent has a Java runtime, which wants a file and a variable of its own.
	Java bool
}

// Equip changes the agent's variables so that its tools send the placeholders, and trust the run's authority beside
// those that they trusted before. It returns the files that this needs in the agent's home.
func (b *Broker) Equip(env map[string]string, s Sandbox) map[string]string {
	if len(b.all) == 0 {
		return nil
	}
	for _, c := range b.all {
		env[c.AgentVariable(c.name)] = c.placeholder
	}
	// git reads this variable after every file. Some agent CLIs drop GIT_CONFIG_KEY_0 for its name.
	env["GIT_CONFIG_PARAMETERS"] = strings.TrimSpace(env["GIT_CONFIG_PARAMETERS"] + " " + b.gitSettings())

	var system []byte
	for _, path := range systemBundles {
		if system == nil {
			system = s.Read(path)
		}
	}
	replaced := slices.Concat(bundleVariables, slices.DeleteFunc(slices.Clone(overridingVariables),
		func(name string) bool { return !filepath.IsAbs(env[name]) }))
	var named []string
	for _, name := range append(replaced, nodeVariable) {
		if env[name] != "" && !slices.Contains(named, env[name]) {
			named = append(named, env[name])
		}
	}
	all := certificates{}.add(system)
	for _, path := range named {
		all = all.add(s.Read(path))
	}
	all = append(all, b.authority.certificate.Raw)
	extra := append(certificates{}.add(s.Read(env[nodeVariable])), b.authority.certificate.Raw)

	files := map[string]string{bundleFile: all.pem(), extraFile: extra.pem()}
	for _, name := range replaced {
		env[name] = filepath.Join(s.Home, bundleFile)
	}
	env[nodeVariable] = filepath.Join(s.Home, extraFile)
	if s.Java && !strings.Contains(env["JAVA_TOOL_OPTIONS"], "trustStore=") {
		files[javaFile] = all.javaKeyStore()
		option := `-Djavax.net.ssl.trustStore="` + filepath.Join(s.Home, javaFile) + `"`
		env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(env["JAVA_TOOL_OPTIONS"] + " " + option)
	}
	return files
}

// noteDistrust explains a handshake that failed because a tool of the agent does not know the run's authority.
func (b *Broker) noteDistrust(to target, err error) {
	if text := err.Error(); !strings.Contains(text, "remote error") || !strings.Contains(text, "certificate") {
		return
	}
	b.config.Withheld(spec.LeftOut{
		Kind:    spec.LeftOutCredential,
		Subject: "TLS to " + to.origin(),
		Reason:  "a program of the agent does not trust the certificate that belay shows for a credential's host",
		Fix:     "give that program ~/" + bundleFile + " as its certificate file",
		Public:  true,
	})
}

// A gitLogin is a placeholder that git offers to the URLs below one.
type gitLogin struct {
	url string
	*credential
}

// gitSettings gives git a credential helper for each host, in the form of GIT_CONFIG_PARAMETERS.
func (b *Broker) gitSettings() string {
	var logins []gitLogin
	for _, c := range b.all {
		for _, rule := range c.Hosts {
			for _, origin := range originsOf(rule) {
				// The bare origin comes last, so that a push outside the paths gets belay's reason, and no prompt.
				for _, path := range append(slices.Clone(c.Paths), "/") {
					logins = append(logins, gitLogin{origin + literalPrefix(path), c})
				}
			}
		}
	}
	// git takes the first helper that answers.
	slices.SortStableFunc(logins, func(x, y gitLogin) int {
		return cmp.Or(strings.Count(y.url, "/")-strings.Count(x.url, "/"), x.gitRank()-y.gitRank())
	})
	var settings []string
	for _, l := range logins {
		helper := fmt.Sprintf(`!f() { test "$1" = get || return 0; grep -q ^username= || echo username=%s; `+
			`echo password=%s; }; f`, gitUser, l.placeholder)
		if setting := "'credential." + l.url + ".helper=" + helper + "'"; !slices.Contains(settings, setting) {
			settings = append(settings, setting)
		}
		if len(settings) == maxGitLogins {
			break
		}
	}
	return strings.Join(settings, " ")
}

// maxGitLogins keeps the variable within the size that Linux allows.
const maxGitLogins = 200

// gitRank is lower for a credential that is likelier to be meant for git.
func (c *credential) gitRank() (rank int) {
	if len(c.Methods) > 0 && !slices.Contains(c.Methods, "POST") {
		rank += 2
	}
	if len(c.Paths) > 0 && !slices.ContainsFunc(c.Paths, func(path string) bool { return strings.Contains(path, ".git") }) {
		rank++
	}
	return rank
}

// literalPrefix returns the segments of a pattern up to the first that git's settings cannot spell.
func literalPrefix(pattern string) string {
	if i := strings.IndexAny(pattern, "*'=! "); i >= 0 {
		pattern = pattern[:strings.LastIndexByte(pattern[:i], '/')]
	}
	return strings.TrimSuffix(pattern, "/")
}

// originsOf returns the origins at which a rule lets a secret be sent.
func originsOf(rule policies.Rule) (origins []string) {
	host, port := split(rule)
	hosts := []string{host}
	if isLoopback(host) {
		hosts = append(hosts, "localhost")
	}
	for _, name := range hosts {
		origins = append(origins, target{name, cmp.Or(port, 443), true}.origin())
		if port != 0 || isLoopback(host) {
			origins = append(origins, target{name, cmp.Or(port, 80), false}.origin())
		}
	}
	return origins
}
