package tmux_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/tmux"
	"github.com/belay/belay/internal/testing/testenv"
)

func TestOneForkForEachCall(t *testing.T) {
	c, log := private(t), filepath.Join(t.TempDir(), "forks")
	open(t, tmux.New(c), "first", "exec cat")
	c.Program = script(t, fmt.Sprintf(`echo >>'%s'; exec '%s' "$@"`, log, c.Program))
	a := tmux.New(c)
	p := open(t, a, "p", "exec cat")
	_, err := a.Read(t.Context(), p)
	must(t, errors.Join(err, a.Send(t.Context(), p, []byte("x")), a.Close(t.Context(), p)))
	if forks, _ := os.ReadFile(log); len(forks) != 4 {
		t.Errorf("Open, Read, Send and Close took %d forks", len(forks))
	}
}

// TestOneCommandForAllPanes has more queries than fit a tmux command line.
func TestOneCommandForAllPanes(t *testing.T) {
	c, log := private(t), filepath.Join(t.TempDir(), "forks")
	a := tmux.New(c)
	var panes []adapters.Pane
	for i := range 5 {
		// The text is what follows a delimiter.
		p := open(t, a, fmt.Sprint(i), fmt.Sprintf("echo gone; echo 0 0 1/120/40; echo pane %d; exec cat", i))
		awaitText(t, a, p, "pane")
		panes = append(panes, p)
	}
	must(t, a.Close(t.Context(), panes[1]))
	var asked []adapters.Pane
	for range 60 {
		asked = append(asked, panes...)
	}
	c.Program = script(t, fmt.Sprintf(`echo >>'%s'; exec '%s' "$@"`, log, c.Program))
	screens, errs := tmux.New(c).CaptureAll(t.Context(), asked)
	for i, p := range asked {
		if p.ID == "1" && !errors.Is(errs[i], adapters.ErrGone) || p.ID != "1" && screens[i].Text() != "gone\n0 0 1/120/40\npane "+p.ID {
			t.Fatalf("query %d, for pane %s, got %q, %v", i, p.ID, screens[i].Lines, errs[i])
		}
	}
	if forks, _ := os.ReadFile(log); len(forks) != 1 {
		t.Errorf("%d queries took %d forks", len(asked), len(forks))
	}
}

func BenchmarkOpen(b *testing.B) {
	c := private(b)
	a := tmux.New(c)
	open(b, a, "first", "exec cat")
	n := 0
	for name, start := range map[string]func(*testing.B) string{
		"adapter": func(b *testing.B) string { n++; return open(b, a, fmt.Sprint(n), "exec cat").Locator },
		"tmux new": func(b *testing.B) string {
			return control(b, c, "new", "-dPF", "#{pane_id}", "/bin/sh", "-c", "exec cat")
		},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				pane := start(b)
				b.StopTimer()
				control(b, c, "kill-pane", "-t", pane)
				b.StartTimer()
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	for _, n := range []int{1, 50} {
		b.Run(fmt.Sprint(n, " panes"), func(b *testing.B) {
			a := tmux.New(private(b))
			var panes []adapters.Pane
			for i := range n {
				panes = append(panes, open(b, a, fmt.Sprint(i), "seq 100; exec cat"))
			}
			for b.Loop() {
				var reads sync.WaitGroup
				for _, p := range panes {
					reads.Go(func() {
						if _, err := a.Read(context.Background(), p); err != nil {
							b.Error(err)
						}
					})
				}
				reads.Wait()
			}
		})
	}
}

func TestUnmovedPaneIsSkipped(t *testing.T) {
	t.Parallel()
	a := tmux.New(private(t))
	p := open(t, a, "p", "echo quiet; exec cat")
	awaitText(t, a, p, "quiet")
	var stamp string
	testenv.Eventually(t, "the pane to be skipped", func() (skipped bool) {
		stamp, skipped = a.CaptureSince(t.Context(), p, stamp)
		return skipped
	})
	must(t, a.Send(t.Context(), p, []byte("moved")))
	awaitText(t, a, p, "moved")
	if _, skipped := a.CaptureSince(t.Context(), p, stamp); skipped {
		t.Error("a pane with new output was skipped")
	}
}
