package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"

	"github.com/belay/belay/internal/base/nolink"
)

// survey decides, for each changed path, whether the work tree has anything there that is in no commit. It goes by
// content and not by the index, so it also sees ignored files, and those that git was told not to look at.
func (f *follower) survey(ctx context.Context, _ Advance) error {
	removed := map[string]bool{}
	for _, c := range f.changes {
		removed[c.Path] = c.New.Mode == modeAbsent
	}
	var files []PathChange
	for _, c := range f.changes {
		path := f.checkout.Top + "/" + c.Path
		if obstacle := f.notAFolderAbove(c.Path); obstacle != "" {
			if !removed[obstacle] && !removed[c.Path] {
				f.inTheWay = append(f.inTheWay, obstacle)
			}
			continue
		}
		f.stamps[c.Path] = nolink.Stamp(path)
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case info.IsDir():
			f.surveyFolder(c, removed)
		case sameFile(path, f.stage()+"/"+c.Path):
		case info.Mode().IsRegular() && !f.modeEdited(c, info):
			files = append(files, c)
		case !f.linksAs(ctx, path, c.Old) && !f.linksAs(ctx, path, c.New):
			f.keep(c.Path)
		}
	}
	// A file is the user's work unless it is a known version, either as it lies there or as git would store it.
	files, err := f.unknown(ctx, files, "--no-filters")
	if err == nil {
		files, err = f.unknown(ctx, files)
	}
	if err == nil {
		files, err = f.unknownToLFS(ctx, files)
	}
	for _, c := range files {
		f.keep(c.Path)
	}
	return err
}

func (f *follower) keep(path string) { f.inTheWay = append(f.inTheWay, path) }

// notAFolderAbove returns the file or link that lies where a path needs a folder, or "".
func (f *follower) notAFolderAbove(path string) string {
	for i, c := range path {
		if c != '/' {
			continue
		}
		if info, err := os.Lstat(f.checkout.Top + "/" + path[:i]); err != nil {
			return ""
		} else if !info.IsDir() {
			return path[:i]
		}
	}
	return ""
}

// surveyFolder is for a folder at a changed path. It can give way to a file only if the change empties it.
func (f *follower) surveyFolder(c PathChange, removed map[string]bool) {
	if c.New.Mode == modeAbsent || c.New.Mode == modeSubmodule {
		return
	}
	top := f.checkout.Top + "/"
	holdsMore := false
	err := nolink.Walk(top+c.Path, math.MaxInt, func(path string, e fs.DirEntry) bool {
		own := e.Name() == landingTemp
		holdsMore = holdsMore || !e.IsDir() && !own && !removed[strings.TrimPrefix(path, top)]
		return !holdsMore
	})
	if holdsMore || err != nil {
		f.keep(c.Path)
	}
}

// modeEdited reports whether the user has changed a file's executable bit.
func (f *follower) modeEdited(c PathChange, info fs.FileInfo) bool {
	executable := info.Mode()&0o100 != 0
	matches := func(v Version) bool { return v.IsFile() && executable == (v.Mode == modeExecutable) }
	return f.settings.onUnlessSet("core.filemode") && c.Old.IsFile() && !matches(c.Old) && !matches(c.New)
}

// linksAs reports whether path is the symbolic link that a version describes.
func (f *follower) linksAs(ctx context.Context, path string, v Version) bool {
	target, err := os.Readlink(path)
	if err != nil || v.Mode != modeLink {
		return false
	}
	stored, err := f.git(ctx, f.stage(), "", "cat-file", "blob", v.Object)
	return err == nil && stored == target
}

// sameFile reports whether two regular files have the same content and executable bit.
func sameFile(a, b string) bool {
	infoA, errA := os.Lstat(a)
	infoB, errB := os.Lstat(b)
	if errA != nil || errB != nil || infoA.Size() != infoB.Size() || (infoA.Mode()^infoB.Mode())&0o100 != 0 {
		return false
	}
	sumA, errA := nolink.Sum(a, infoA.Size())
	sumB, errB := nolink.Sum(b, infoB.Size())
	return errA == nil && errB == nil && sumA == sumB
}

// unknown returns those files of the work tree that hash to neither their old version nor their new one.
func (f *follower) unknown(ctx context.Context, files []PathChange, flags ...string) (rest []PathChange, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	var paths strings.Builder
	quoter := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)
	for _, c := range files {
		paths.WriteString(`"` + quoter.Replace(c.Path) + "\"\n")
	}
	ctx, cancel := context.WithTimeout(ctx, 10*statusTimeout)
	defer cancel()
	out, err := f.git(ctx, f.checkout.Top, paths.String(), append([]string{"hash-object", "--stdin-paths"}, flags...)...)
	if err != nil {
		return nil, err
	}
	names := strings.Fields(out)
	if len(names) != len(files) {
		return nil, fmt.Errorf("git hashed %d files of %d", len(names), len(files))
	}
	for i, c := range files {
		if names[i] != c.Old.Object && names[i] != c.New.Object {
			rest = append(rest, c)
		}
	}
	return rest, nil
}
