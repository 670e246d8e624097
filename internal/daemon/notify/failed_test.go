package notify

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

func TestTroubleWithTheModelNeedsAPerson(t *testing.T) {
	for _, c := range []struct {
		state  lifecycle.State
		detail string
		want   Kind
	}{
		{lifecycle.Idle, run.BadKey, Failed},
		{lifecycle.Idle, run.RateLimit, Failed},
		{lifecycle.Idle, run.APIError, Failed},
		{lifecycle.Working, run.BadKey, Failed},
		{lifecycle.Working, run.RateLimit, Failed},
		{lifecycle.Working, run.APIError, ""},
		{lifecycle.Idle, "", ""},
	} {
		st := run.Status{State: c.state, Detail: c.detail}
		if Of(st) != c.want || NeedsPerson(st) != (c.want != "") {
			t.Errorf("%s (%s) raises %q", c.state, c.detail, Of(st))
		}
		if text := New(st).Text; !strings.Contains(text, c.detail) {
			t.Errorf("%q does not name %s", text, c.detail)
		}
	}
}

func TestEarlierSettingsForAllEventsIncludeFailures(t *testing.T) {
	four := []Kind{Blocked, Stalled, Stopped, CrashLoop}
	for _, c := range []struct {
		saved Settings
		want  bool
	}{
		{Settings{On: four}, true},
		{Settings{On: four[:2]}, false},
		{Settings{Version: 1, On: four}, false},
	} {
		dir := statedir.Dir(t.TempDir() + "/state")
		if err := c.saved.Save(dir); err != nil {
			t.Fatal(err)
		}
		got, err := Load(dir)
		if err != nil || slices.Contains(got.On, Failed) != c.want {
			t.Errorf("%+v is read as %v, %v", c.saved, got.On, err)
		}
	}
}
