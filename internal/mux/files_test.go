package mux

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/muxwire"
)

func TestJournalIsBoundedAndOutlivesATornEntry(t *testing.T) {
	dir := muxwire.HostDir(t.TempDir())
	j := journal{path: dir.Journal("s", "pane-1")}
	for i := range 200 {
		j.save(muxwire.Snapshot{VisibleText: fmt.Sprintf("%4000d", i)})
		if info, err := os.Stat(j.path); err != nil || info.Size() > journalLimit {
			t.Fatalf("the journal is %v, %v", info, err)
		}
	}
	must(t, appendTo(j.path, []byte(`{"visible_text":"to`)))
	if s, err := dir.LastScreen("s", "pane-1"); err != nil || strings.TrimSpace(s.VisibleText) != "199" {
		t.Errorf("the last screen is %q, %v", strings.TrimSpace(s.VisibleText), err)
	}
}

func TestRecordingRotates(t *testing.T) {
	dir := t.TempDir()
	r := recording{Recording: muxwire.Recording{Directory: dir, Path: filepath.Join(dir, "a.cast")}}
	defer r.stop()
	const text = "\x1b[m\"\\\r\n\t日本"
	r.add('o', "old")
	r.size = recordingLimit
	r.add('o', text)
	for path, want := range map[string]string{r.Path + ".1": "old", r.Path: text} {
		cast, err := os.ReadFile(path)
		must(t, err)
		header, event, _ := bytes.Cut(cast, []byte("\n"))
		var got string
		if err := json.Unmarshal(event, &[]any{new(float64), new(string), &got}); err != nil || got != want || !json.Valid(header) {
			t.Errorf("%s holds %q: %v", path, cast, err)
		}
	}
}
