package client

import (
	"context"

	"github.com/belay/belay/internal/agent/why"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
)

type noticesKey struct{}

// WithNotices returns a context whose launches tell say what their pods do not get. Each thing is said only once.
func WithNotices(ctx context.Context, say func(line string)) context.Context {
	return context.WithValue(ctx, noticesKey{}, say)
}

func (s *Service) mention(ctx context.Context, r spec.Resolved, notes []spec.LeftOut) {
	say, ok := ctx.Value(noticesKey{}).(func(string))
	if !ok {
		return
	}
	s.sending.Lock()
	defer s.sending.Unlock()
	r.LeftOut = notes
	if line := why.News(s.dir, r); line != "" {
		say(line)
	}
}

// notInObjects notes the parts of a commit that its git objects do not hold.
func notInObjects(ctx context.Context, repo *git.Repo, commit string) (notes []spec.LeftOut) {
	for _, part := range []struct{ subject, file, sign string }{
		{"the contents of LFS files", ".gitattributes", "^[^#]*filter=lfs"},
		{"the contents of submodules", ".gitmodules", "^[[:space:]]*path"},
	} {
		// With no match, git fails.
		found, _ := repo.Output(ctx, "grep", "-l", part.sign, commit, "--", ":(glob)**/"+part.file)
		if found != "" {
			notes = append(notes, spec.LeftOut{
				Kind: spec.LeftOutGit, Subject: part.subject, Reason: "a pod gets only the project's own git objects",
				Fix: "fetch them with --setup", Public: true,
			})
		}
	}
	return notes
}
