package run

import "time"

// GitConfigSaved says that the keeper wrote some of the agent's changes to its repository's config.
type GitConfigSaved struct {
	Path string   `json:"path"`
	Keys []string `json:"keys"`
}

func (GitConfigSaved) kind() string { return "git_config_saved" }

func (GitConfigSaved) apply(*Facts, time.Time) error { return nil }
