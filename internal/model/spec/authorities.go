package spec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// AuthorityVariables name the files, or the folders, of the certificate authorities that a program trusts.
var AuthorityVariables = []string{
	"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO",
	"GIT_SSL_CAPATH", "GIT_PROXY_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "CODEX_CA_CERTIFICATE",
	"DENO_CERT", "NIX_SSL_CERT_FILE", "NPM_CONFIG_CAFILE", "npm_config_cafile", "YARN_CAFILE", "YARN_HTTPS_CA_FILE_PATH",
	"BUNDLE_SSL_CA_CERT", "COMPOSER_CAFILE", "CONDA_SSL_VERIFY", "MAMBA_SSL_VERIFY", "HEX_CACERTS_PATH",
	"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS",
	"PERL_LWP_SSL_CA_FILE",
}

// AuthorityCopies is the folder of the private home that holds copies of the operator's certificates.
// Each copy lies at its original's absolute path below it, and is one of the view's HomeFiles.
const AuthorityCopies = ".belay/ca"

// PointAtAuthorities makes each of the AuthorityVariables in env name the copy in the agent's home, if there is one.
// home is that home as the agent sees it.
func (v View) PointAtAuthorities(env map[string]string, home string) {
	copies := slices.Collect(maps.Keys(v.HomeFiles))
	for _, name := range AuthorityVariables {
		if env[name] == "" {
			continue
		}
		paths := filepath.SplitList(env[name])
		for i, path := range paths {
			copied := filepath.Join(AuthorityCopies, path)
			isCopy := func(file string) bool { return fspath.Within(file, copied) }
			if filepath.IsAbs(path) && slices.ContainsFunc(copies, isCopy) {
				paths[i] = filepath.Join(home, copied)
			}
		}
		env[name] = strings.Join(paths, ":")
	}
}
