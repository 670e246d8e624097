package receipt

import (
	"context"
	"log/slog"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// A Signer keeps the receipts of a supervisor's runs up to date. It logs its failures, since none may hold up a run.
type Signer struct {
	Life *lifetime.Lifetime
	Runs *runs.Registry

	signing runs.Locks[statedir.Run]
}

// Pause keeps IssueBoot and IssueClosing off a run until resume is called.
func (s *Signer) Pause(dir statedir.Run) (resume func()) { return s.signing.Lock(dir) }

// bootProgress differs whenever a boot receipt would.
type bootProgress struct {
	booted, blocked, prompted bool
	uptake                    run.Uptake
}

func progressOf(f run.Facts) bootProgress {
	return bootProgress{f.Booted, f.State == lifecycle.Blocked, f.Prompt != nil, f.Uptake}
}

// FollowBoot signs a boot receipt at each step of a run's start, until no further step can come.
func (s *Signer) FollowBoot(ctx context.Context, r *runs.Run) {
	var signed bootProgress
	for {
		state, err := r.Until(ctx, func(s runs.State) bool { return s.Facts.Booted && progressOf(s.Facts) != signed })
		if err != nil || ctx.Err() != nil {
			return
		}
		signed = progressOf(state.Facts)
		s.IssueBoot(r.Dir)
		promptDue := state.Facts.Briefed != nil && !signed.prompted
		if !signed.blocked && signed.uptake != run.Unproven && !promptDue {
			return
		}
		wait.Sleep(ctx, time.Second)
	}
}

// IssueBoot brings a run's boot receipt up to date, unless the run has been closed.
func (s *Signer) IssueBoot(dir statedir.Run) {
	resume := s.Pause(dir)
	defer resume()
	if fspath.MayExist(dir.ClosingReceipt()) || fspath.MayExist(dir.Cleared()) {
		return
	}
	if err := IssueBoot(dir); err != nil {
		slog.Error("cannot sign a boot receipt", "run", dir, "err", err)
	}
}

// IssueClosing signs a run's closing receipt. It does nothing for a run that was cleaned up before,
// so that a receipt that someone removed stays missing.
func (s *Signer) IssueClosing(dir statedir.Run) {
	resume := s.Pause(dir)
	defer resume()
	if fspath.MayExist(dir.Cleared()) {
		return
	}
	if err := Close(dir); err != nil {
		slog.Error("cannot sign a closing receipt", "run", dir, "err", err)
	}
}
