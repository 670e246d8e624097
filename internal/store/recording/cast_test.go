package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestARecordingRotates(t *testing.T) {
	w := Writer{Path: filepath.Join(t.TempDir(), "a.cast")}
	defer w.Close()
	const text = "\x1b[m\"\\\r\n\t日本"
	err := w.Output("old")
	if w.size = Limit; errors.Join(err, w.Output(text)) != nil {
		t.Fatal("cannot record")
	}
	for path, want := range map[string]string{w.Path + ".1": "old", w.Path: text} {
		cast, _ := os.ReadFile(path)
		header, event, _ := bytes.Cut(cast, []byte("\n"))
		var got string
		if err := json.Unmarshal(event, &[]any{new(float64), new(string), &got}); err != nil || got != want || !json.Valid(header) {
			t.Errorf("%s holds %q: %v", path, cast, err)
		}
	}
}
