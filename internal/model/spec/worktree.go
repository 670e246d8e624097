package spec

import "path/filepath"

// A Worktree is an agent's own checkout of a repository, at .belay/worktrees/NAME in the one that it is made from.
type Worktree struct {
	Path string `json:"path"`
	// Of is the top of the checkout that it is made from, and Sub the agent's directory in either.
	Of     string `json:"of"`
	Sub    string `json:"sub"`
	Branch string `json:"branch"`
}

// Dir is the agent's directory.
func (w Worktree) Dir() string { return filepath.Join(w.Path, w.Sub) }

// Origin is the directory that Dir stands for.
func (w Worktree) Origin() string { return filepath.Join(w.Of, w.Sub) }
