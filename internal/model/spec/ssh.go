package spec

// SSH is what a keeper needs to lend the operator's ssh agent. It holds no key, but it says which hosts the operator
// uses, so it is kept with the Secrets.
type SSH struct {
	// Socket is the operator's SSH_AUTH_SOCK. It is empty if there was none.
	Socket string `json:"socket,omitempty"`
	// KnownHosts are the lines of the operator's known_hosts files.
	KnownHosts string `json:"known_hosts,omitempty"`
	// Files are the safe parts of the operator's ssh config, and the public keys that it names.
	Files map[string]string `json:"files,omitempty"`
}
