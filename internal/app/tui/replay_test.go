package tui

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/store/recording"
)

func TestReplayJoinsPartsCutsPausesAndSeeks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pane.cast")
	const header = `{"version":2,"width":20,"height":5}` + "\n"
	for name, text := range map[string]string{
		path + ".1": header + `[0.5,"o","one\u001b[6n\u001b]52;c;eA==\u0007"]` + "\n" + `[3600,"o","\rtwo"]` + "\n",
		path:        header + `[1,"r","4x5"]` + "\n" + `[1,"o","\r\nwrapped"]` + "\n" + `[2,"o","to`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	events, _, err := recording.Read(path, "")
	if err != nil {
		t.Fatal(err)
	}
	p := newPlayer(Recording{Events: events, Speed: 1, MaxPause: 2 * time.Second})
	defer func() { p.screen.Close() }()
	if p.length() != 3500*time.Millisecond {
		t.Errorf("it lasts %s", p.length())
	}
	for _, step := range []struct {
		at   time.Duration
		want string
	}{{time.Second, "one"}, {time.Hour, "two wrap ped"}, {3 * time.Second, "two"}, {0, ""}} {
		p.seek(step.at)
		if got := strings.Join(strings.Fields(textOf(p.frame(80, 10)[:9])), " "); got != step.want {
			t.Errorf("at %s: %q, want %q", step.at, got, step.want)
		}
	}
}
