package panehost

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/term/paneproto"
)

func TestJournalIsBoundedAndOutlivesATornEntry(t *testing.T) {
	dir := paneproto.HostDir(t.TempDir())
	j := journal{path: dir.Journal("s", "pane-1")}
	for i := range 200 {
		j.save(paneproto.Snapshot{VisibleText: fmt.Sprintf("%4000d", i)})
		if info, err := os.Stat(j.path); err != nil || info.Size() > journalLimit {
			t.Fatalf("the journal is %v, %v", info, err)
		}
	}
	must(t, appendTo(j.path, []byte(`{"visible_text":"to`)))
	if s, err := dir.LastScreen("s", "pane-1"); err != nil || strings.TrimSpace(s.VisibleText) != "199" {
		t.Errorf("the last screen is %q, %v", strings.TrimSpace(s.VisibleText), err)
	}
}
