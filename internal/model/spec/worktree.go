package spec

import "path/filepath"

// A Worktree is an agent's own checkout of a repository. It lies at .belay/worktrees/NAME in the checkout that
// it was made from.
type Worktree struct {
	Path string `json:"path"`
	// Of is the top of the original checkout. Sub is the agent's directory, relative to either top.
	Of     string `json:"of"`
	Sub    string `json:"sub"`
	Branch string `json:"branch"`
}

// Dir is the agent's directory.
func (w Worktree) Dir() string { return filepath.Join(w.Path, w.Sub) }

// Origin is the directory that Dir stands for.
func (w Worktree) Origin() string { return filepath.Join(w.Of, w.Sub) }
