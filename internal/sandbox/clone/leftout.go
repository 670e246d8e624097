package clone

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
)

// NoteUncommitted returns a note on the user's changes that a new clone lacks, if there are any.
func NoteUncommitted(ctx context.Context, store git.Store, c spec.Clone) []spec.LeftOut {
	paths, err := Uncommitted(ctx, store, c)
	if err != nil {
		slog.Warn("cannot tell what is uncommitted in the user's work tree", "err", err)
	}
	if len(paths) == 0 {
		return nil
	}
	subject := "your uncommitted change to " + scrub.Line(paths[0], 200)
	if len(paths) > 1 {
		subject += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	return []spec.LeftOut{{
		Kind: spec.LeftOutGit, Subject: subject, Reason: "a clone has only what is committed",
		Fix: "commit before you start an agent that needs it",
	}}
}
