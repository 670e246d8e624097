// Package recording records a terminal's output as asciicast v2.
package recording

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/store/crypt"
)

// Limit is the size at which a recording moves to PATH.1 and starts again.
const Limit = 32 << 20

// A Writer is unbuffered, so that a recording survives its process. An event
// that cannot be written is dropped whole, and the next is tried all the same.
type Writer struct {
	Path       string
	Cols, Rows int
	Cipher     crypt.Writer

	file  *os.File // nil until it has been created
	size  int64    // of the whole lines in the file
	began time.Time
	line  []byte
}

// Create creates the file now. Otherwise the first event creates it.
func (w *Writer) Create() error {
	if err := os.MkdirAll(filepath.Dir(w.Path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(w.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	w.began = time.Now()
	const format = `{"version":2,"width":%d,"height":%d,"timestamp":%d,"env":{"TERM":"xterm-256color"}}` + "\n"
	header := fmt.Appendf(nil, format, w.Cols, w.Rows, w.began.Unix())
	n, err := f.Write(w.Cipher.Line(header))
	if err != nil {
		_ = f.Close()
		return err
	}
	w.file = f
	w.size = int64(n)
	return nil
}

// Output records text that is valid UTF-8.
func (w *Writer) Output(text string) error { return w.write('o', text) }

// Resize records a new size.
func (w *Writer) Resize(cols, rows int) error {
	w.Cols, w.Rows = cols, rows
	return w.write('r', fmt.Sprintf("%dx%d", cols, rows))
}

func (w *Writer) write(kind byte, text string) error {
	if w.file != nil && w.size >= Limit {
		w.Close()
		_ = os.Rename(w.Path, w.Path+".1")
	}
	if w.file == nil {
		if err := w.Create(); err != nil {
			return err
		}
	}
	w.line = fmt.Appendf(w.line[:0], `[%.6f,"%c","`, time.Since(w.began).Seconds(), kind)
	w.line = append(appendEscaped(w.line, text), "\"]\n"...)
	stored := w.Cipher.Line(w.line)
	if _, err := w.file.WriteAt(stored, w.size); err != nil {
		_ = w.file.Truncate(w.size)
		return err
	}
	w.size += int64(len(stored))
	return nil
}

// Close closes the file. An event after it would start the recording afresh.
func (w *Writer) Close() {
	if w.file != nil {
		_ = w.file.Close()
		w.file = nil
	}
}

// WholeRunes splits off an unfinished last character, and makes the rest valid UTF-8.
func WholeRunes(s string) (text, partial string) {
	for i := len(s) - 1; i >= max(0, len(s)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(s[i]) {
			if !utf8.FullRuneInString(s[i:]) {
				s, partial = s[:i], s[i:]
			}
			break
		}
	}
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	return s, partial
}

// appendEscaped escapes valid UTF-8 for a JSON string, with no allocation.
func appendEscaped(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	from := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, s[from:i]...)
		from = i + 1
		switch c {
		case '\r':
			dst = append(dst, `\r`...)
		case '\n':
			dst = append(dst, `\n`...)
		case '"', '\\':
			dst = append(dst, '\\', c)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(dst, s[from:]...)
}
