package spec

// Git is what a keeper must know about the agent's git, beside the files in its home.
type Git struct {
	// NoSystemConfig means that the operator's git does not read /etc/gitconfig.
	NoSystemConfig bool `json:"no_system_config,omitempty"`
	// Config is the guarded config of the agent's repository. At level full the agent works on a copy of it.
	Config string `json:"config,omitempty"`
	// Private is the git directory of the agent's clone. The operator's git does not read it, so it is not watched.
	Private string `json:"private,omitempty"`
	// PushesToUpstream means that the operator's push goes to the branch that is tracked, whatever its name.
	PushesToUpstream bool `json:"pushes_to_upstream,omitempty"`
}
