package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
)

// maxGitFile bounds a file of git's that is read whole.
const maxGitFile = 64 << 20

// makeGitDir writes a part's git directory, but for its index. The refs are read before the objects are linked, so
// that none names an object which the clone lacks.
func (m *maker) makeGitDir(ctx context.Context, p part) error {
	refs, err := p.source.PublicRefs(ctx)
	if err != nil {
		return err
	}
	if err := m.lender.lend(ctx, p.source, p.place); err != nil {
		return err
	}
	gitDir := m.gitDir(p)
	files := refFiles(refs, p)
	files["objects/info/alternates"] = filepath.Join(m.record.Borrowed(), p.place, "objects") + "\n"
	if shallow, err := nolink.Read(p.source.Common+"/shallow", maxGitFile); err == nil {
		files["shallow"] = string(shallow)
	}
	var workTree string
	if p.depth > 0 {
		if workTree, err = joinSubmodule(p.top, gitDir); err != nil {
			return err
		}
	}
	inside := func(path string) string {
		if rest, ok := strings.CutPrefix(path, p.source.Common+"/"); ok {
			return filepath.Join(gitDir, rest)
		}
		return m.record.Inside(path)
	}
	files["config"] = p.source.LocalConfig().ForClone(inside, workTree)
	for _, dir := range []string{"refs/heads", "refs/tags", "objects/pack", "hooks"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(gitDir, dir), 0o777))
	}
	for name, text := range files {
		err = errors.Join(err, writeFile(filepath.Join(gitDir, name), []byte(text)))
	}
	return errors.Join(err, copyInfo(p.source, gitDir), copyHooks(ctx, p.source, gitDir, inside))
}

// InheritedFile, in a clone's git directory, lists the commits that the user's branches were at when it was made.
const InheritedFile = "belay-inherited"

// refFiles returns the files that give a part the user's refs and its own head. Other agents' branches are left out.
func refFiles(refs []git.NamedRef, p part) map[string]string {
	files := map[string]string{"HEAD": p.commit + "\n"}
	if p.branch != "" {
		files["HEAD"] = "ref: refs/heads/" + p.branch + "\n"
		files["refs/heads/"+p.branch] = p.commit + "\n"
	}
	var packed, inherited strings.Builder
	for _, ref := range refs {
		switch {
		case strings.HasPrefix(ref.Name+"/", "refs/heads/"+spec.BranchPrefix):
		case ref.Target != "":
			files[ref.Name] = "ref: " + ref.Target + "\n"
		default:
			fmt.Fprintf(&packed, "%s %s\n", ref.Object, ref.Name)
			if strings.HasPrefix(ref.Name, "refs/heads/") {
				fmt.Fprintln(&inherited, ref.Object)
			}
		}
	}
	files["packed-refs"], files[InheritedFile] = packed.String(), inherited.String()
	return files
}

// joinSubmodule points a submodule's work tree at its git directory, and returns the way back.
func joinSubmodule(top, gitDir string) (workTree string, err error) {
	there, err := filepath.Rel(top, gitDir)
	if err != nil {
		return "", err
	}
	if err := writeFile(top+"/.git", []byte("gitdir: "+there+"\n")); err != nil {
		return "", err
	}
	return filepath.Rel(gitDir, top)
}

// copyInfo copies the repository's own ignore rules, attributes and sparse patterns into a git directory.
func copyInfo(source *git.Repo, gitDir string) error {
	for _, path := range []string{
		source.Common + "/info/exclude", source.Common + "/info/attributes", source.GitDir + "/info/sparse-checkout",
	} {
		text, _ := nolink.Read(path, maxGitFile) // one that is missing or a link says nothing
		if len(text) == 0 && filepath.Base(path) != "exclude" {
			continue
		}
		if err := writeFile(filepath.Join(gitDir, "info", filepath.Base(path)), append(text, '\n')); err != nil {
			return err
		}
	}
	return nil
}

// copyHooks copies the repository's hooks. A hook, or their folder, that is a link into the project leads into the
// clone.
func copyHooks(ctx context.Context, source *git.Repo, gitDir string, inside func(string) string) error {
	hooks := source.Common + "/hooks"
	if target, err := os.Readlink(hooks); err == nil {
		target = inside(fspath.From(source.Common, target))
		return errors.Join(os.Remove(gitDir+"/hooks"), os.Symlink(target, gitDir+"/hooks"))
	}
	if !fspath.Exists(hooks) {
		return nil
	}
	root, err := os.OpenRoot(gitDir)
	if err != nil {
		return err
	}
	defer root.Close()
	c := copier{
		from: source.Common, to: root,
		wanted: func(path string, _ fs.FileInfo) bool { return !strings.HasSuffix(path, ".sample") },
		retarget: func(link, target string) string {
			return inside(fspath.From(filepath.Dir(link), target))
		},
	}
	return c.copy(ctx, "hooks")
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}
