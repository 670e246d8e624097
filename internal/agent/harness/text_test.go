package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestAProfilesErrorNamesItsRealCause(t *testing.T) {
	dir := t.TempDir()
	for text, want := range map[string]string{
		"host_kind = “other”": "mine.toml:1: the curly quote “",
		"\xff\xfeh\x00o\x00":  "mine.toml:1: the text is not UTF-8",
	} {
		for _, name := range []string{"mine.toml", "._mine.toml"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := Find("mine", "", dir); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if slices.Contains(names(dir), "._mine") {
		t.Error("what macOS keeps beside a profile is listed as one")
	}
}
