package confine

import (
	"os"
	"path/filepath"

	"github.com/belay/belay/policies"
)

// configLink is the link that is mounted on the config of the agent's repository.
const configLink = "/run/belay/git-config"

// linkConfig mounts a link on the guarded config of the agent's repository, which leads to the copy in its home.
// Like any mount point, the link cannot be moved or removed, so the file beneath stays out of reach.
func linkConfig(s *setup) error {
	if s.ConfigCopy == "" {
		return nil
	}
	if err := os.Symlink(filepath.Join(s.inside(policies.Full).Home, s.ConfigCopy), configLink); err != nil {
		return err
	}
	m, err := linking(s.View.Git.Config)
	if err != nil {
		return err
	}
	return m.attach()
}

// linking returns the mount that puts configLink at a path.
func linking(path string) (mount, error) {
	m, err := guarding(configLink)
	m.target = path
	return m, err
}
