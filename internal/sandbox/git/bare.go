package git

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/belay/belay/internal/base/atomicfile"
)

// InitBare makes an empty git directory for objects whose names are as long as commit, unless there is one.
func InitBare(gitDir, commit string) error {
	if _, err := os.Stat(gitDir + "/config"); err == nil {
		return nil
	}
	config := "[core]\nrepositoryformatversion = 0\n"
	if len(commit) > 40 {
		config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	err := errors.Join(os.MkdirAll(gitDir+"/objects/pack", 0o700), os.MkdirAll(gitDir+"/refs/heads", 0o700),
		os.WriteFile(gitDir+"/HEAD", []byte("ref: refs/heads/unborn\n"), 0o600))
	if err != nil {
		return err
	}
	return atomicfile.WriteDurably(gitDir+"/config", []byte(config))
}

// AddPack stores a pack of the operator's own history. A pack from an agent is for [Repo.Admit].
func (r *Repo) AddPack(ctx context.Context, pack io.Reader) error {
	return r.Run(ctx, Call{Args: []string{"index-pack", "--stdin"}, Stdin: pack})
}
