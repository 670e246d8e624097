package gocache

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	put = `{"ID":1,"Command":"put","ActionID":"qg==","OutputID":"uw==","BodySize":2}` + "\n\"aGk=\"\n"
	get = `{"ID":2,"Command":"get","ActionID":"qg=="}` + "\n"
)

func TestServeReadsBothCachesAndWritesItsOwn(t *testing.T) {
	shared, own := t.TempDir(), t.TempDir()
	serve := func(requests, shared, own, want string) {
		t.Helper()
		var out bytes.Buffer
		if err := Serve(strings.NewReader(requests), &out, shared, own); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("want %s in %s (%v)", want, &out, err)
		}
	}
	serve(get, shared, own, `"Miss":true`)
	serve(put, t.TempDir(), shared, shared+"/bb/bb-d")
	serve(get, shared, own, shared+"/bb/bb-d")
	if err := os.Truncate(shared+"/bb/bb-d", 1); err != nil {
		t.Fatal(err)
	}
	serve(get, shared, own, `"Miss":true`)
	serve(put+get, shared, own, `"Size":2`)
	if text, _ := os.ReadFile(shared + "/bb/bb-d"); string(text) != "h" {
		t.Errorf("the shared cache has %q", text)
	}
}

func FuzzInput(f *testing.F) {
	for _, seed := range []string{put + get, "example.org/Big v1.0.0 h1:x", "../../etc v1 h1:x", "a.b/c v1/../../../x h1:"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		_ = Serve(strings.NewReader(text), io.Discard, "/nonexistent", t.TempDir())
		for _, name := range cacheEntries(text) {
			if !filepath.IsLocal(name) {
				t.Errorf("%q leads to %q", text, name)
			}
		}
	})
}
