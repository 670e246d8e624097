package herdr_test

import (
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/adaptertest"
	"github.com/belay/belay/adapters/herdr"
	testherdr "github.com/belay/belay/internal/testing/fakes/herdr"
)

// TestMain keeps tests that run inside herdr away from that session.
func TestMain(m *testing.M) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "HERDR_") {
			_ = os.Unsetenv(name)
		}
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	adaptertest.Run(t, func(t *testing.T) func() adapters.Adapter {
		config := herdr.Config{Socket: testherdr.Start(t).Socket}
		return func() adapters.Adapter { return herdr.New(config) }
	})
}
