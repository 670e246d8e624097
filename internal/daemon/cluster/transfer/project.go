package transfer

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
)

// SendProject gives a controller the history of a commit, without what it has been sent before.
func SendProject(ctx context.Context, c rpc.Caller, repo *git.Repo, project, commit string) error {
	sent, err := api.ProjectCommits.Call(ctx, c, project)
	if err != nil || slices.Contains(sent, commit) {
		return err
	}
	pack, err := Upload(ctx, c, func(w io.Writer) error { return repo.Pack(ctx, w, []string{commit}, sent) })
	if err == nil {
		shallow, _ := os.ReadFile(repo.Temp() + "/shallow") // most repositories have none
		p := api.ProjectPack{Project: project, Commit: commit, Pack: pack, Shallow: strings.Fields(string(shallow))}
		_, err = api.PutProject.Call(ctx, c, p)
	}
	if err != nil {
		return fmt.Errorf("cannot send the project to the cluster: %w", err)
	}
	return nil
}

// FetchWork adds an agent's work to the operator's repository, and checks it as that of a local agent is checked.
// It moves no ref.
func FetchWork(ctx context.Context, c rpc.Caller, repo *git.Repo, project string, w run.Work) (git.Admitted, error) {
	have, err := repo.Present(ctx, w.Base)
	if err != nil {
		return git.Admitted{}, err
	}
	pack, err := api.PackProject.Call(ctx, c, api.PackRequest{Project: project, Commit: w.Commit, Have: have})
	if err != nil {
		return git.Admitted{}, fmt.Errorf("cannot fetch the work from the cluster: %w", err)
	}
	content := Download(ctx, c, pack)
	defer func() { _, _ = io.Copy(io.Discard, content) }() // the controller keeps the file until it has been read
	return repo.Admit(ctx, git.Incoming{Pack: content, Tip: w.Commit, Base: w.Base})
}

// FetchRuns copies an agent's run folders into dir, which can then be read as a state directory.
func FetchRuns(ctx context.Context, c rpc.Caller, agent, dir string) error {
	archive, err := api.PackRuns.Call(ctx, c, agent)
	if err == nil {
		err = Extract(Download(ctx, c, archive), dir, MaxFile)
	}
	if err != nil {
		return fmt.Errorf("cannot fetch the runs of %s from the cluster: %w", agent, err)
	}
	return nil
}
