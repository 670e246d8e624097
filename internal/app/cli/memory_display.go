package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/hub/memory"
)

// printIndented keeps text from passing for a line of belay's own.
func printIndented(prefix, text string) {
	for line := range strings.SplitSeq(scrub.Text(text), "\n") {
		fmt.Println(prefix + line)
	}
}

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
		if notes += ", by " + r.Author; !r.Confirmed {
			notes += ", unconfirmed"
		}
		if r.Replaces != "" {
			notes += ", replaces " + r.Replaces
		}
		if r.Retired != nil {
			notes += ", retired"
		}
		fmt.Printf("%s  %s; %s\n", r.ID, notes, describeFact(r.Fact))
		printIndented("    ", r.Text)
	}
}

func printQueue(q memory.Queue) {
	for _, c := range q.Corrections {
		fmt.Printf("%s  %s, by %s, for %s\n", c.ID, c.State, c.Author, c.MemoryID)
		if before, after := describeFact(c.Before), describeFact(c.After); before != after {
			fmt.Printf("  was: %s\n  now: %s\n", before, after)
		}
		if c.After.Text == c.Before.Text {
			printIndented("    ", c.Before.Text)
		} else {
			printIndented("  - ", c.Before.Text)
			printIndented("  + ", c.After.Text)
		}
		if c.Reason != "" {
			printIndented("  why: ", c.Reason)
		}
	}
	if printMemories(q.Unconfirmed...); len(q.Corrections)+len(q.Unconfirmed) == 0 {
		say("nothing waits for review")
	}
}
