package runlog

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/statedir"
)

// FuzzRead chains records that are written as "KIND DATA", and adds a raw tail.
// Whatever they hold, no run comes back from its end, and no record is made up.
func FuzzRead(f *testing.F) {
	f.Add(`created {"name":"a","generation":1}
opened {"pane":{"id":"p"}}
sandboxed {}
session {"id":"s","state":"open"}
launched {}
state {"state":"idle"}
delivery {"id":"x","verdict":"submitted"}
stopping {"reason":"stopped"}
ended {"reason":"exited","exit_code":0}
state {"state":"working"}`, `{"v":1,"seq":11`)
	f.Add("policy null\ntokens {}\nhalted {}\ngit null\nlimits null", "\x00\n")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, records, tail string) {
		var text, prev string
		lines := strings.Split(records, "\n")
		for i, record := range lines {
			kind, data, _ := strings.Cut(record, " ")
			line := fmt.Sprintf(`{"v":1,"seq":%d,"time":"2026-01-01T10:00:00Z","prev":%q,"kind":%q,"data":%s}`, i+1, prev, kind, data)
			text, prev = text+line+"\n", fmt.Sprintf("%x", sha256.Sum256([]byte(line)))
		}
		if err := os.WriteFile(filepath.Join(dir, "trace-000001.jsonl"), []byte(text+tail), 0o600); err != nil {
			t.Fatal(err)
		}
		facts, _ := Read(statedir.Run(dir))
		if facts.Events > len(lines)+strings.Count(tail, "\n") || facts.Ended != nil && facts.State != lifecycle.Ended {
			t.Errorf("got %+v", facts)
		}
	})
}
