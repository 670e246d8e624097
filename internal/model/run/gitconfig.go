package run

import "time"

// GitConfigSaved says that the keeper wrote some of the agent's changes to its repository's config.
type GitConfigSaved struct {
	Path string   `json:"path"`
	Keys []string `json:"keys"`
	// SHA256 is that of the config's new text, unless someone else has also changed it during the run.
	SHA256 string `json:"sha256,omitempty"`
}

func (GitConfigSaved) kind() string { return "git_config_saved" }

func (e GitConfigSaved) apply(f *Facts, _ time.Time) error {
	f.GitConfigSaved = &e
	return nil
}
