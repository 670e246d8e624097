package cast

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestBlankFindsASecretHoweverItIsCut(t *testing.T) {
	const said = `a "s3cr3t" s3cr3t-key é s3cr3t-key s3c`
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	for size := 1; size <= len(said); size++ {
		w := Writer{Path: filepath.Join(dir, "pane.cast"), Cols: 80, Rows: 24}
		var text, partial string
		for rest := said; rest != ""; rest = rest[min(size, len(rest)):] {
			if text, partial = WholeRunes(partial + rest[:min(size, len(rest))]); w.Output(text) != nil || w.Resize(size, 24) != nil {
				t.Fatal("cannot record")
			}
		}
		w.Close()
		if err := Blank(w.Path, map[string]string{"s3cr3t-key": "[$K]"}); err != nil {
			t.Fatal(err)
		}
		events, err := Read(w.Path)
		var got strings.Builder
		for _, e := range events {
			got.WriteString(e.Text)
		}
		if err != nil || got.String() != `a "s3cr3t" [$K] é [$K] s3c` {
			t.Errorf("in events of %d bytes: %q, %v", size, got.String(), err)
		}
	}
}
