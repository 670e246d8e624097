package reported

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/run"
)

var start = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

const at = `"timestamp":"2020-01-01T00:00:01.000Z"`

func claudeLine(id, output string) string {
	return `{` + at + `,"message":{"id":"` + id + `","model":"m","usage":{"input_tokens":1,"cache_read_input_tokens":2,"output_tokens":` + output + "}}}\n"
}

const (
	codexCounts = `{"input_tokens":3,"cached_input_tokens":2,"output_tokens":4,"reasoning_output_tokens":1}`
	codexCount  = `{` + at + `,"type":"event_msg","payload":{"type":"token_count","info":{"total_token_usage":` + codexCounts + `,"last_token_usage":` + codexCounts + "}}}\n"
)

// Each sample holds one call, which spent 1 token of input, 2 from the cache and 4 of output.
var samples = []struct{ harness, text string }{
	{"claude", strings.Replace(claudeLine("earlier", "9"), "2020", "2019", 1) + claudeLine("a", "1") + claudeLine("a", "4") + claudeLine("b", "-4")},
	{"claude", `{"usage":"` + strings.Repeat("x", maxLine) + "\"}\n" + claudeLine("a", "4")},
	{"codex", `{` + at + `,"type":"token_usage_record","payload":{"response_id":"r","model":"m","usage":` + codexCounts + "}}\n" + codexCount},
	{"codex", `{"type":"turn_context","payload":{"model":"m"}}` + "\n" + codexCount + codexCount},
	{"gemini", `{"id":"a",` + at + `,"model":"m","tokens":{"input":3,"output":3,"cached":2,"thoughts":1,"tool":0,"total":7}}` + "\n"},
	{"pi", `{"id":"a",` + at + `,"message":{"model":"m","usage":{"input":1,"output":4,"cacheRead":2,"cost":{"total":0}}}}` + "\n"},
	{"opencode", `{"id":"a","modelID":"m","time":{"completed":1577836801000},"tokens":{"input":1,"output":3,"reasoning":1,"cache":{"read":2}}}` + "\n"},
}

var oneCall = run.Spend{{Model: "m", Input: 1, CacheRead: 2, Output: 4, Reported: true}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachCallIsReadOnce(t *testing.T) {
	for i, c := range samples {
		r := New(c.harness, fspath.Real(t.TempDir()), start)
		file := filepath.Join(r.dir, "project", "session.jsonl")
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(t, os.WriteFile(file, []byte(c.text[:20]), 0o600))
		early := r.Read()
		must(t, os.WriteFile(file, []byte(c.text), 0o600))
		got := r.Read()
		must(t, os.WriteFile(file+".fork.jsonl", []byte(c.text), 0o600))
		if again := r.Read(); len(early)+len(again) > 0 || !slices.Equal(got, oneCall) {
			t.Errorf("sample %d, of %s: got %+v, %+v and %+v", i, c.harness, early, got, again)
		}
	}
}

func TestNoLinkIsFollowed(t *testing.T) {
	root := fspath.Real(t.TempDir())
	outside := filepath.Join(root, "outside", "projects")
	must(t, os.MkdirAll(outside, 0o700))
	must(t, os.WriteFile(filepath.Join(outside, "s.jsonl"), []byte(claudeLine("a", "4")), 0o600))
	for link, target := range map[string]string{
		".claude": filepath.Dir(outside), ".claude/projects": outside, ".claude/projects/p": outside,
		".claude/projects/s.jsonl": filepath.Join(outside, "s.jsonl"), ".claude/projects/pipe.jsonl": "",
	} {
		home := fspath.Real(t.TempDir())
		path := filepath.Join(home, link)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		if target == "" {
			must(t, syscall.Mkfifo(path, 0o600))
		} else {
			must(t, os.Symlink(target, path))
		}
		if got := New("claude", home, start).Read(); len(got) > 0 {
			t.Errorf("through %s it read %+v", link, got)
		}
	}
}

func FuzzTranscript(f *testing.F) {
	for _, c := range samples {
		f.Add([]byte(c.text[:min(strings.Index(c.text, "\n"), 1000)]))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		for _, format := range formats {
			c, ok := format.parse(line, new(transcript))
			if ok && (c.Input < 0 || !c.Reported || c.Model != run.ModelName(c.Model) || c.USD != nil && *c.USD < 0) {
				t.Errorf("it took %+v", c)
			}
		}
	})
}
