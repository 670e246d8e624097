package kubeapi

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

func podJSON(name, uid, version string) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"uid":%q,"resourceVersion":%q}}`, name, uid, version)
}

// A real server cannot be made to page, to cut a line short or to forget a version on cue. The tests in
// internal/testing/cluster watch a real one.
func TestAWatchResumesAndListsOnlyWhenItMust(t *testing.T) {
	steps := []struct{ version, page, answer string }{
		{answer: `{"metadata":{"continue":"next"},"items":[` + podJSON("a", "a1", "1") + `]}`},
		{page: "next", answer: `{"metadata":{"resourceVersion":"5"},"items":[` + podJSON("b", "b1", "2") + `]}`},
		{version: "5", answer: `{"type":"BOOKMARK","object":` + podJSON("", "", "7") + `}{"type":"MODI`},
		{version: "7", answer: `{"type":"ERROR","object":{"code":410,"message":"too old"}}`},
		{answer: `{"metadata":{"resourceVersion":"9"},"items":[` + podJSON("a", "a2", "8") + "," + podJSON("b", "b1", "2") + `]}`},
		{version: "9", answer: `{"type":"DELETED","object":` + podJSON("b", "b1", "10") + `}`},
	}
	script := make(chan int, len(steps))
	for i := range steps {
		script <- i
	}
	close(script)
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i, more := <-script
		if !more {
			cancel()
			return
		}
		if q := r.URL.Query(); q.Get("resourceVersion") != steps[i].version || q.Get("continue") != steps[i].page {
			t.Errorf("request %d is %s", i, r.URL)
		}
		_, _ = io.WriteString(w, steps[i].answer)
	}))
	defer server.Close()
	token := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(token, []byte("t"), 0o600); err != nil {
		t.Fatal(err)
	}
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	client, err := New(Config{Server: server.URL, Namespace: "n", Authority: authority, TokenFile: token})
	if err != nil {
		t.Fatal(err)
	}
	var seen []string
	client.WatchPods(ctx, "a=b", PodHandler{
		Changed:   func(p Pod) { seen = append(seen, "+"+p.UID) },
		Gone:      func(p Pod) { seen = append(seen, "-"+p.UID) },
		Synced:    func() { seen = append(seen, "synced") },
		Reachable: func(err error) { seen = append(seen, fmt.Sprint("up=", err == nil)) },
	})
	want := []string{"+a1", "+b1", "synced", "up=false", "up=true", "-a1", "+a2", "synced", "-b1"}
	if !slices.Equal(seen, want) {
		t.Errorf("the handler saw %v", seen)
	}
}
