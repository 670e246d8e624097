package evidence

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/model/run"
)

// Summary says in one line who wrote a change, and what was checked. It holds text that is not safe to print.
func (l Landing) Summary() string {
	cost := ""
	if l.Author.CostUSD != nil {
		cost = run.FormatUSD(l.Author.CostUSD)
	}
	details := Join(", ", append(l.Author.Models(), cost)...)
	author := "by " + l.Author.Agent + when(details != "", " ("+details+")")
	added := when(l.AgentsCommit != "", ", with further commits that the operator accepted")
	return Join("; ", author+added, l.CheckWords(), l.ReviewWords())
}

// CheckWords says how the merged tree was checked.
func (l Landing) CheckWords() string {
	c := l.Check
	if c == nil {
		return "no check"
	}
	words := fmt.Sprintf("check %q passed", c.Command) + when(len(c.LeftOut) > 0, " without "+some(c.LeftOut))
	if len(c.Edited) == 0 {
		return words
	}
	words += ", but the change edits " + some(c.Edited)
	return words + when(c.PassedUnedited, " (it also passed without those edits)") +
		when(c.EditsAccepted, " (the operator accepted that)")
}

// ReviewWords gives the reviewers' verdicts. It is empty if there are none.
func (l Landing) ReviewWords() string {
	var words []string
	for _, v := range l.Governance.Verdicts {
		words = append(words, v.Word()+" by "+v.Reviewer)
	}
	return strings.Join(words, ", ")
}
