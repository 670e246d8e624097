package trace

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func ignore(Record) error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func appendAll(t *testing.T, dir string, data ...string) {
	t.Helper()
	w, err := Open(dir, "", ignore)
	must(t, err)
	for _, d := range data {
		must(t, w.Append(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), "note", d))
	}
	must(t, w.Close())
}

func text(t *testing.T, dir string) string {
	t.Helper()
	data, err := os.ReadFile(segmentPath(dir, 1))
	must(t, err)
	return string(data)
}

func count(dir string) (n int, err error) {
	err = Read(dir, "", func(Record) error { n++; return nil })
	return n, err
}

func TestFormat(t *testing.T) {
	dir := t.TempDir()
	appendAll(t, dir, "a")
	appendAll(t, dir, "b\n")
	first := `{"v":1,"seq":1,"time":"2026-01-02T03:04:05Z","prev":"","kind":"note","data":"a"}`
	want := fmt.Sprintf("%s\n"+`{"v":1,"seq":2,"time":"2026-01-02T03:04:05Z","prev":"%x","kind":"note","data":"b\n"}`+"\n", first, sha256.Sum256([]byte(first)))
	if got := text(t, dir); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAWriteTornAtAnyByte(t *testing.T) {
	dir := t.TempDir()
	appendAll(t, dir, "a", "b")
	whole := text(t, dir)
	for size := range len(whole) {
		must(t, os.WriteFile(segmentPath(dir, 1), []byte(whole[:size]), 0o600))
		appendAll(t, dir, "c")
		if n, err := count(dir); err != nil || n != strings.Count(whole[:size], "\n")+1 {
			t.Fatalf("cut at %d: %d records, %v", size, n, err)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	dir := t.TempDir()
	appendAll(t, dir, "a", "b", "c")
	whole := text(t, dir)
	lines := strings.SplitAfter(whole, "\n")
	for damaged, want := range map[string]string{
		strings.Replace(whole, `"b"`, `"x"`, 1):     ":3: record 3 does not follow",
		lines[0] + lines[2]:                         ":2: found record 3 where 2 belongs",
		lines[0] + "oops\n" + lines[1]:              ":2: not a trace record",
		strings.Replace(whole, `"v":1`, `"v":2`, 1): ":1: the record has version 2",
	} {
		must(t, os.WriteFile(segmentPath(dir, 1), []byte(damaged), 0o600))
		if _, err := Open(dir, "", ignore); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheChainCrossesSegments(t *testing.T) {
	dir, large := t.TempDir(), strings.Repeat("x", segmentSize)
	appendAll(t, dir, large, large)
	appendAll(t, dir, "a", "b")
	if n, err := count(dir); n != 4 || err != nil {
		t.Errorf("%d records, %v", n, err)
	}
	must(t, os.Remove(segmentPath(dir, 2)))
	if n, err := count(dir); n != 1 || err == nil {
		t.Errorf("with a segment missing: %d records, %v", n, err)
	}
}
