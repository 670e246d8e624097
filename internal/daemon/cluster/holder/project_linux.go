package holder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
)

// makeProject makes a checkout that stands in for the operator's, and returns the agent's directory in it.
// The agent's clone is made from it, and its work comes back to it, as on one machine.
func makeProject(ctx context.Context, conn *rpc.Conn, order podlink.Order) (dir string, err error) {
	clone := order.Recipe.Clone
	if clone == nil {
		dir = filepath.Join(podspec.WorkDir, order.Recipe.Name)
		return dir, os.MkdirAll(dir, 0o700)
	}
	top := spec.ClonePath(podspec.WorkDir, clone.Repo)
	gitDir := top + "/.git"
	if err := errors.Join(statedir.RemoveAll(top), git.InitBare(gitDir, clone.Commit)); err != nil {
		return "", err
	}
	if len(order.Shallow) > 0 {
		if err := os.WriteFile(gitDir+"/shallow", []byte(strings.Join(order.Shallow, "\n")+"\n"), 0o600); err != nil {
			return "", err
		}
	}
	pack, err := podlink.GetProject.Call(ctx, conn, rpc.None{})
	if err != nil {
		return "", err
	}
	repo, err := git.Store("").OpenGitDir(gitDir)
	if err != nil {
		return "", err
	}
	defer repo.Close()
	if err := repo.AddPack(ctx, transfer.Download(ctx, conn, pack)); err != nil {
		return "", err
	}
	head := clone.Commit
	if clone.Onto != "" {
		branch := "refs/heads/" + clone.Onto
		head = "ref: " + branch
		if err := repo.UpdateRef(ctx, git.RefUpdate{Ref: branch, New: clone.Commit}); err != nil {
			return "", err
		}
	}
	checkOut := git.Call{
		Args: []string{"read-tree", "--reset", "-u", clone.Commit}, WorkTree: top, Index: gitDir + "/index",
	}
	dir = filepath.Join(top, clone.Sub)
	return dir, errors.Join(
		os.WriteFile(gitDir+"/HEAD", []byte(head+"\n"), 0o600), repo.Run(ctx, checkOut), os.MkdirAll(dir, 0o700),
		nameAuthor(gitDir, *order.Recipe.Pod),
	)
}

// nameAuthor gives the agent's commits the operator's name, which an image does not have.
func nameAuthor(gitDir string, pod spec.Pod) error {
	f, err := os.OpenFile(gitDir+"/config", os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ").Replace
	_, err = fmt.Fprintf(f, "[user]\nname = \"%s\"\nemail = \"%s\"\n",
		quote(cmp.Or(pod.GitName, git.Belay.Name)), quote(cmp.Or(pod.GitEmail, git.Belay.Email)))
	return errors.Join(err, f.Close())
}
