package credential

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/spec"
)

// The files in the agent's home that hold the run's authority.
const (
	// bundleFile is for tools that then trust nothing else, and extraFile for those that add it to their own list.
	bundleFile = ".belay/certificates/all.pem"
	extraFile  = ".belay/certificates/extra.pem"
	javaFile   = ".belay/certificates/all.jks"
)

const nodeVariable = "NODE_EXTRA_CA_CERTS"

// bundleVariables each name the only certificates that some tool trusts. The rest of
// spec.AuthorityVariables win over these in their tools, and so are replaced if they are set.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO",
	"AWS_CA_BUNDLE", "DENO_CERT", "HTTPLIB2_CA_CERTS",
}

// SystemBundles are where Debian, Red Hat, SUSE and Alpine keep their authorities.
var SystemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// A Sandbox is what Equip must know of the agent's.
type Sandbox struct {
	// Home is the agent's home, as the agent sees it.
	Home string
	// Read returns a file that the agent could read under this path, or nil.
	Read func(path string) []byte
	// Files are those that belay has put in that home. Any authority among them is one that a tool trusts.
	Files map[string]string
	// Java means that the agent has a Java runtime, which wants a file and a variable of its own.
	Java bool
}

// Equip takes the agent's variables. It returns those to set over them, and the files to put in its home, so that
// its tools send the placeholders, and trust the run's authority beside those that they trusted before.
// Call it once, before any traffic, unless the Broker is empty.
func (b *Broker) Equip(given map[string]string, s Sandbox) (env, files map[string]string) {
	env = map[string]string{}
	for _, c := range b.all {
		if _, isModelKey := b.config.ModelKeys[c.Env]; isModelKey && given[c.Env] != "" {
			c.placeholder = given[c.Env]
		}
		env[c.AgentVariable(c.name)] = c.placeholder
	}
	extend := func(name, more string) { env[name] = strings.TrimSpace(given[name] + " " + more) }
	// git reads this variable after every file. Some agent CLIs drop GIT_CONFIG_KEY_0 for its name.
	extend("GIT_CONFIG_PARAMETERS", b.gitSettings())

	var all certificates
	for _, path := range SystemBundles {
		if len(all) == 0 {
			all = all.add(s.Read(path))
		}
	}
	var named []string
	for _, name := range spec.AuthorityVariables {
		if name == "SSL_CERT_DIR" || name == "GIT_SSL_CAPATH" {
			continue // a folder adds to the file
		}
		path := given[name]
		if path != "" && !slices.Contains(named, path) {
			named = append(named, path)
			all = all.add(s.Read(path))
		}
		if filepath.IsAbs(path) || slices.Contains(bundleVariables, name) {
			env[name] = filepath.Join(s.Home, bundleFile)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		all = all.add([]byte(s.Files[name]))
	}
	all = append(all, b.authority.certificate.Raw)
	extra := append(certificates{}.add(s.Read(given[nodeVariable])), b.authority.certificate.Raw)
	env[nodeVariable] = filepath.Join(s.Home, extraFile)
	files = map[string]string{bundleFile: all.pem(), extraFile: extra.pem()}
	if s.Java && !strings.Contains(given["JAVA_TOOL_OPTIONS"], "trustStore=") {
		files[javaFile] = all.javaKeyStore()
		extend("JAVA_TOOL_OPTIONS", `-Djavax.net.ssl.trustStore="`+filepath.Join(s.Home, javaFile)+`"`)
	}
	return env, files
}

// noteDistrust explains a handshake that a tool of the agent broke off. Many do not say why.
func (b *Broker) noteDistrust(to target) {
	b.config.Withheld(spec.LeftOut{
		Kind:    spec.LeftOutCredential,
		Subject: "TLS to " + to.origin(),
		Reason:  "a program broke it off, and may not trust the certificate that belay shows for a credential's host",
		Fix:     "give that program ~/" + bundleFile + " as its certificate file",
		Public:  true,
	})
}
