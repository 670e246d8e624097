package herdr_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/herdr"
	"github.com/belay/belay/internal/base/hint"
	testherdr "github.com/belay/belay/internal/testing/fakes/herdr"
)

func (f fixture) checkUnknown(err error, protocol int, upgrade string) {
	f.Helper()
	want := fmt.Sprintf("herdr 0.8.2 (protocol %d): belay does not know its protocol", protocol)
	if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(hint.Of(err), "upgrade "+upgrade) {
		f.Errorf("got %v with the hint %q, want %q and to upgrade %s", err, hint.Of(err), want, upgrade)
	}
}

func TestProbe(t *testing.T) {
	f := on(t, testherdr.StartStandIn)
	for protocol, tier := range map[int]int{14: 2, 19: 2, 20: 3, 22: 3} {
		f.server.StandIn.SetProtocol(protocol)
		if info, err := f.Probe(t.Context()); err != nil || info.Capabilities.Tier() != tier {
			t.Errorf("protocol %d: got %+v, %v; want tier %d", protocol, info, err, tier)
		}
	}
	for protocol, upgrade := range map[int]string{13: "herdr", 23: "belay"} {
		f.server.StandIn.SetProtocol(protocol)
		_, err := f.Probe(t.Context())
		f.checkUnknown(err, protocol, upgrade)
	}

	absent := herdr.New(herdr.Config{Socket: filepath.Join(t.TempDir(), "none.sock")})
	if _, err := absent.Probe(t.Context()); !strings.HasPrefix(hint.Of(err), "start herdr") {
		t.Errorf("Probe returned %v, want a refusal with a hint", err)
	}
	must(t, absent.Close(t.Context(), adapters.Pane{ID: "a"}))
}

func TestAnUpgradeUnderARunningPane(t *testing.T) {
	f := on(t, testherdr.StartStandIn)
	p := f.open("a", "exec cat")
	f.server.StandIn.SetProtocol(30)
	must(t, f.Send(t.Context(), p, []byte("what still works goes on")))
	for _, method := range []string{"pane.process_info", "pane.read"} {
		f.server.StandIn.Refuse(method, "invalid_request")
		_, err := f.Read(t.Context(), p)
		f.checkUnknown(err, 30, "belay")
	}
}
