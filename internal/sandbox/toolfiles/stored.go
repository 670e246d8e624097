package toolfiles

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/gob"
	"fmt"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// Save keeps a baseline until the run ends, as one line that is encrypted like its trace.
func Save(r statedir.Run, b *Baseline) error {
	key, err := r.Keyring().Key()
	if err != nil {
		return err
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(b); err != nil {
		return err
	}
	line := append(base64.StdEncoding.AppendEncode(nil, data.Bytes()), '\n')
	cipher := crypt.Writer{Key: key}
	if err := atomicfile.Write(r.ToolFiles(), cipher.Line(line)); err != nil {
		return fmt.Errorf("cannot note the files that your tools obey: %w", err)
	}
	return nil
}

func load(r statedir.Run) (*Baseline, error) {
	line, err := os.ReadFile(r.ToolFiles())
	if err == nil {
		line, _, err = r.Keyring().Reader().Line(line)
	}
	if err != nil {
		return nil, err
	}
	b := new(Baseline)
	return b, gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(line))).Decode(b)
}

// NoteChanges sets e.GitChanged and e.ToolFiles. Call it once the agent's processes are gone. hide takes the
// run's secrets out of a text. If the baseline is lost, or an older keeper took none, change times alone
// decide.
func NoteChanges(
	e *run.Ended, r statedir.Run, f run.Facts, gitCommand run.Fingerprint, v spec.View, hide func(string) string,
) {
	b, err := load(r)
	if err != nil && f.Launched {
		unconfined := f.Sandbox != nil && f.Sandbox.Level == policies.None
		b = Unknown(AreaOf(v, unconfined), f.StartedAt)
		err = nil
	}
	if err == nil {
		e.ToolFiles = b.Compare(context.Background(), hide)
	}
	e.GitChanged = append(git.ChangedSince(gitCommand), e.ToolFiles.GitPaths()...)
	if own := v.Git.Private; own != "" {
		e.GitChanged = slices.DeleteFunc(e.GitChanged, func(path string) bool { return fspath.Within(path, own) })
	}
	slices.Sort(e.GitChanged)
	e.GitChanged = slices.Compact(e.GitChanged)
	if f.GitConfigSaved != nil {
		forgetOwnChange(e, *f.GitConfigSaved)
	}
}

// forgetOwnChange takes a config off the lists if it is as the keeper left it, with only the tracking of branches
// changed. A warning at every push would teach the operator to skip them all.
func forgetOwnChange(e *run.Ended, saved run.GitConfigSaved) {
	const maxConfig = 1 << 20
	if now, err := nolink.Sum(saved.Path, maxConfig); err != nil || now.SHA256 != saved.SHA256 {
		return
	}
	e.GitChanged = slices.DeleteFunc(e.GitChanged, func(path string) bool { return path == saved.Path })
	report := &e.ToolFiles
	if i := slices.IndexFunc(report.Changes, func(c run.ToolFileChange) bool { return c.Path == saved.Path }); i >= 0 {
		report.Changes = slices.Delete(report.Changes, i, i+1)
		report.Count--
	}
}
