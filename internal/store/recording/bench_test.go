package recording

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/store/crypt"
)

// BenchmarkOutput times the writer alone, with no terminal in front of it, on events of 4 KB.
func BenchmarkOutput(b *testing.B) {
	key, err := crypt.Create(filepath.Join(b.TempDir(), "key"))
	if err != nil {
		b.Fatal(err)
	}
	text := strings.Repeat(strings.Repeat("some text ", 8)[:78]+"\r\n", 50)
	for name, key := range map[string]*crypt.Key{"plain": nil, "encrypted": key} {
		b.Run(name, func(b *testing.B) {
			w := Writer{Path: filepath.Join(b.TempDir(), "pane.cast"), Cipher: crypt.Writer{Key: key}}
			defer w.Close()
			for b.SetBytes(int64(len(text))); b.Loop(); {
				if err := w.Output(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
