package export

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/report"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/sign"
)

// maxPage is the size of the largest page that is checked.
const maxPage = 256 << 20

// page adds the report, once the runs have been written. runs are in the order of the manifest.
func (w *writer) page(m manifest, runs []evidence.Evidence, key sign.Key) error {
	runs = slices.Clone(runs)
	for i, l := range m.Runs {
		runs[i].Work, _ = m.work(w.root.Name(), l) // the evidence tells of any damage, and the page says "unknown"
	}
	var page bytes.Buffer
	r := report.Report{Time: m.Time, Sources: []report.Source{{Runs: runs, Failures: m.Failures}}}
	if err := r.HTML(&page, key); err != nil {
		return err
	}
	return w.text(reportFile, page.Bytes())
}

// isPage reports whether a path is a file of HTML.
func isPage(path string) bool {
	f, err := nolink.OpenRegular(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 512)) // what cannot be read is no page
	return strings.HasPrefix(strings.TrimLeft(string(start), "\ufeff \t\r\n"), "<")
}

// verifyPage checks a report's page.
func verifyPage(path string, trust receipt.Trust) (v Verified, err error) {
	v.Runs = []receipt.Checked{}
	file, err := nolink.Read(path, maxPage)
	if err != nil {
		return v, fmt.Errorf("cannot verify %s: %w", path, err)
	}
	statement, err := report.VerifyPage(path, file)
	if err == nil {
		err = trust.Check(path, statement.Seal)
	}
	if err == nil {
		v.Key, v.PageTime = statement.PublicKey, statement.Time
	}
	return v, err
}
