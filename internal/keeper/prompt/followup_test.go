package prompt

import (
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

func TestAFollowUpGoesFirstWithTheLostTaskAndTheNotice(t *testing.T) {
	agent := statedir.Agent(t.TempDir())
	if err := runlog.AddNotice(agent, "undone"); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		d := &fakeDriver{outcome: submitted}
		q := d.queue(t)
		q.config.Notices = &Notices{Agent: agent}
		boot := Boot{
			Recipe: spec.Resolved{Prompt: "task"}, FollowUp: &spec.FollowUp{ID: "f", Text: "more"}, Expand: strings.Clone,
		}
		early := q.Add(request("early"))
		followUp := q.Add(boot.composeFollowUp(""))
		done := func() bool { return true }
		if q.CloseIfIdle(done) {
			t.Error("the queue closed on waiting prompts")
		}
		go q.Serve(t.Context())
		if r := followUp(); r.SHA256 != run.PromptSum("more") || !early().Verdict.OK() {
			t.Errorf("the result is %+v", r)
		}
		synctest.Wait()
		typed := slices.DeleteFunc(slices.Clone(d.steps), func(s string) bool { return !strings.HasPrefix(s, "type ") })
		want := []string{
			"type ## What you were asked earlier\n\ntask\n\n" + askedHeading + "\n\nundone\n\nmore", "type text early",
		}
		if !slices.Equal(typed, want) {
			t.Errorf("it did %q", typed)
		}
		if !q.CloseIfIdle(done) || q.Add(request("late"))().Reason != run.RunEnding {
			t.Error("a prompt was taken after the work was done")
		}
	})
	if _, err := os.Stat(agent.Notice()); err == nil {
		t.Error("the notice is still there")
	}
}
