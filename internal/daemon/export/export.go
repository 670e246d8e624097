package export

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"time"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/report"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

const manifestKind = "export"

type manifest struct {
	Kind    string                   `json:"receipt"`
	Version int                      `json:"version"`
	Time    time.Time                `json:"time"`
	Runs    []listed                 `json:"runs"`
	Files   map[string]nolink.Digest `json:"files"`
	// Failures are the verdicts of the command that ran the agents.
	Failures []report.Failure `json:"failures,omitempty"`
	evidence.Seal
}

type listed struct {
	Agent      string `json:"agent"`
	Generation int    `json:"generation"`
	// Live means that it had not ended, and so has no closing receipt.
	Live bool `json:"live,omitempty"`
	// Landings are what was signed when its work landed.
	Landings []evidence.Landing `json:"landings,omitempty"`
}

func (l listed) path() string {
	return filepath.Join(runsDir, filepath.Join("/", l.Agent), strconv.Itoa(l.Generation))
}

// Write exports runs of the state directory from, whose path holds no link. It
// writes all that it can, whatever fails.
func (f Folder) Write(
	ctx context.Context, from statedir.Dir, runs []evidence.Evidence, outcomes []Outcome, key sign.Key,
) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot export to %s: %w", f, err)
		}
	}()
	root, err := f.open()
	if err != nil {
		return err
	}
	defer root.Close()
	w := &writer{root, map[string]nolink.Digest{}}
	m := manifest{Kind: manifestKind, Version: 1, Time: time.Now().UTC(), Runs: []listed{}, Files: w.files}
	m.Failures = failures(outcomes)
	latest, err := w.results(ctx, from, runs, outcomes, f.foreign)
	err = errors.Join(err, w.text(junitFile, junit(runs, withoutPrivateScreens(outcomes, runs), latest)))
	for _, e := range runs {
		l := listed{e.Status.Name, e.Status.Generation, e.Status.State != lifecycle.Ended, e.Landings}
		m.Runs = append(m.Runs, l)
		err = errors.Join(err, w.run(l.path(), from.Agent(l.Agent).Run(l.Generation)))
	}
	err = errors.Join(err, w.page(m, runs, key))
	text, signErr := key.Sign(&m)
	return errors.Join(err, signErr, w.text(manifestFile, text))
}

func failures(outcomes []Outcome) (all []report.Failure) {
	for _, o := range outcomes {
		if o.Failure != "" {
			all = append(all, report.Failure{Agent: o.Agent, Text: scrub.Line(o.Failure, 400)})
		} else if o.Skipped != "" {
			all = append(all, report.Failure{Agent: o.Agent, Text: scrub.Line(o.Skipped, 400), Skipped: true})
		}
	}
	return all
}

func (w *writer) run(to string, dir statedir.Run) (err error) {
	place := func(path string) string {
		name, _ := filepath.Rel(string(dir), path)
		return filepath.Join(to, name)
	}
	file := func(path string, limit int64) {
		fill := func(f io.Writer) (nolink.Digest, error) { return nolink.Copy(f, path, limit) }
		err = errors.Join(err, w.add(place(path), fill))
	}
	// The receipts come first, since the trace may grow meanwhile.
	file(dir.ClosingReceipt(), receipt.MaxDocument)
	file(dir.BootReceipt(), receipt.MaxDocument)
	var closing evidence.Closing
	if receipt.Open(filepath.Join(w.root.Name(), place(dir.ClosingReceipt())), &closing) != nil {
		closing = evidence.Closing{}
	}
	addSegment := func(name string, text []byte) error { return w.text(filepath.Join(to, name), text) }
	for _, a := range closing.Artifacts {
		if a.Skipped == "" {
			file(filepath.Join(dir.Artifacts(), filepath.Join("/", a.Path)), a.Size)
		}
	}
	if isPrivate(dir) {
		err = errors.Join(err, trace.CopyWithoutText(string(dir), dir.Keyring(), closing.Trace.Seq, addSegment))
		return errors.Join(err, w.text(filepath.Join(to, receipt.WithheldNote), []byte(withheldNote)))
	}
	file(dir.Recipe(), receipt.MaxDocument)
	err = errors.Join(err, trace.Copy(string(dir), dir.Keyring(), closing.Trace.Seq, addSegment))
	for _, part := range recording.Parts(dir.Recording()) {
		fill := func(f io.Writer) (nolink.Digest, error) { return recording.Copy(f, part, dir.Keyring()) }
		err = errors.Join(err, w.add(place(part), fill))
	}
	if screen, none := runlog.LastScreen(dir); none == nil {
		err = errors.Join(err, w.text(filepath.Join(to, "screen.txt"), []byte(scrub.Text(screen.Text())+"\n")))
	}
	return err
}
