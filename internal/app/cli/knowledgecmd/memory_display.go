package knowledgecmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/hub/memory"
)

func describeFact(f memory.Fact) string {
	text := fmt.Sprintf("%s, importance %d, about %s", f.Kind, f.Importance, f.About.Format(time.DateOnly))
	if f.Project != "" {
		text += ", project " + f.Project
	}
	for _, tag := range f.Tags {
		text += " #" + tag
	}
	return scrub.Text(text)
}

func printMemory(r memory.Record) { printMemories(r) }

func printMemories(records ...memory.Record) {
	for _, r := range records {
		notes := r.Scope
		if r.Scope == memory.Shared {
			notes += " with " + strings.Join(r.With, " ")
		} else if r.Scope == memory.Personal && r.Owner != r.Author {
			notes += " to " + r.Owner
		}
		notes += ", by " + r.Author
		if !r.Confirmed {
			notes += ", unconfirmed"
		}
		if r.Replaces != "" {
			notes += ", replaces " + r.Replaces
		}
		if r.Retired != nil {
			notes += ", retired"
		}
		fmt.Printf("%s  %s; %s\n", r.ID, notes, describeFact(r.Fact))
		render.Indented("    ", r.Text)
	}
}

func printQueue(q memory.Queue) {
	for _, c := range q.Corrections {
		fmt.Printf("%s  %s, by %s, for %s\n", c.ID, c.State, c.Author, c.MemoryID)
		if before, after := describeFact(c.Before), describeFact(c.After); before != after {
			fmt.Printf("  was: %s\n  now: %s\n", before, after)
		}
		if c.After.Text == c.Before.Text {
			render.Indented("    ", c.Before.Text)
		} else {
			render.Indented("  - ", c.Before.Text)
			render.Indented("  + ", c.After.Text)
		}
		if c.Reason != "" {
			render.Indented("  why: ", c.Reason)
		}
	}
	printMemories(q.Unconfirmed...)
	if len(q.Corrections)+len(q.Unconfirmed) == 0 {
		render.Say("nothing waits for review")
	}
}
