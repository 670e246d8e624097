package attach

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/adapters"
)

func TestNoticeWaitsForWholeSequencesAndCharacters(t *testing.T) {
	for _, pieces := range [][]string{
		{"a\x1b[3", "1m"},
		{"\x1b(", "B"},
		{"\x1b]0;✳", " title", "\a"},
		{"text \xe6", "\x97", "\xa5"},
	} {
		synctest.Test(t, func(t *testing.T) {
			out, err := os.Create(filepath.Join(t.TempDir(), "out"))
			if err != nil {
				t.Fatal(err)
			}
			defer out.Close()
			notice := NewNotice(adapters.Terminal{In: out, Out: out, Name: "dev"}, func() {})
			defer notice.Close()
			for _, piece := range pieces {
				if _, err := notice.Write([]byte(piece)); err != nil {
					t.Fatal(err)
				}
				time.Sleep(2 * repaintGap)
				synctest.Wait()
			}
			shown, _ := os.ReadFile(out.Name())
			after, whole := strings.CutPrefix(string(shown), strings.Join(pieces, ""))
			if !whole || !strings.Contains(after, "dev: Ctrl-] detaches") {
				t.Errorf("after %q the terminal got %q", pieces, shown)
			}
		})
	}
}
