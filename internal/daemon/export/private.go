package export

import (
	"slices"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

const withheldNote = "This run's policy has export.private.\n" +
	"Its prompts, answers, launch settings, recording and last screen were left out of the export.\n"

// isPrivate reports whether a run's text must be withheld. One that cannot be read is private if either file says so.
func isPrivate(dir statedir.Run) bool {
	facts, _ := runlog.Read(dir)
	recipe, _ := runlog.LoadRecipe(dir)
	return facts.Private || recipe.Policy.Export.Private
}

// withoutPrivateScreens returns the outcomes without the screens of agents that have a private run.
func withoutPrivateScreens(outcomes []Outcome, runs []evidence.Evidence) []Outcome {
	outcomes = slices.Clone(outcomes)
	for i, o := range outcomes {
		private := func(e evidence.Evidence) bool { return e.Status.Name == o.Agent && e.Status.Private }
		if slices.ContainsFunc(runs, private) {
			outcomes[i].Screen = nil
		}
	}
	return outcomes
}
