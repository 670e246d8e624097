package server

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fspath"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

// bootProgress differs whenever a boot receipt would.
type bootProgress struct {
	booted, blocked, prompted bool
	uptake                    run.Uptake
}

// watchBoot signs a boot receipt at each step of a run's start, until there can be no other.
func (s *server) watchBoot(ctx context.Context, t *tracked) {
	for signed, pending := (bootProgress{}), true; pending; wait.Sleep(ctx, time.Second) {
		_, err := s.until(ctx, t, func() bool {
			f := t.facts
			now := bootProgress{f.Booted, f.State == lifecycle.Blocked, f.Prompt != nil, f.Uptake}
			if !f.Booted || now == signed {
				return false
			}
			signed, pending = now, now.blocked || now.uptake == run.Unproven || f.Briefed != nil && !now.prompted
			return true
		})
		if err != nil || ctx.Err() != nil {
			return
		}
		t.issueBoot()
	}
}

func (t *tracked) issueBoot() {
	t.signing.Lock()
	defer t.signing.Unlock()
	if !fspath.MayExist(t.dir.ClosingReceipt()) && !fspath.MayExist(t.dir.Cleared()) {
		if err := receipt.IssueBoot(t.dir); err != nil {
			log.Printf("%s: cannot sign its boot receipt: %v", t.dir, err)
		}
	}
}

// issueClosing does nothing for a run that was cleared, so that a receipt that was removed stays missed.
func (t *tracked) issueClosing() {
	t.signing.Lock()
	defer t.signing.Unlock()
	if !fspath.MayExist(t.dir.Cleared()) {
		if err := receipt.Close(t.dir); err != nil {
			log.Printf("%s: cannot sign its closing receipt: %v", t.dir, err)
		}
	}
}

// attested lets add write to the journal, and extends the run's closing receipt over that.
func attested(dir statedir.Run, j *runlog.Journal, add func(*runlog.Journal)) {
	before := j.Mark()
	add(j)
	if err := receipt.Amend(dir, before, j); err != nil {
		log.Printf("%s: cannot amend its closing receipt: %v", dir, err)
	}
}

// attest is status, with each boot receipt brought up to date first.
func (s *server) attest(ctx context.Context, names []string) (api.Overview, error) {
	o, err := s.status(ctx, api.Target{})
	o.Agents = slices.DeleteFunc(o.Agents, func(st run.Status) bool { return len(names) > 0 && !slices.Contains(names, st.Name) })
	for _, st := range o.Agents {
		if t, err := s.lookup(api.Target{Name: st.Name}); err == nil && st.State != lifecycle.Ended {
			t.issueBoot()
		}
	}
	return o, err
}

// stamp adds what a receipt will need to a run's first event.
func (s *server) stamp(e *run.Created, dir statedir.Run, r spec.Resolved) error {
	digest, err := nolink.Sum(dir.Recipe(), receipt.MaxDocument)
	if err == nil {
		_, err = sign.Choose(r.SigningKey, s.dir.SigningKey())
	}
	e.Host, _ = os.Hostname()
	e.Recipe, e.Program = digest.SHA256, receipt.SumProgram(s.dir, r.Program)
	return err
}

// checkKeys keeps each agent's signing key out of the other's sight. live means that the other still runs.
func checkKeys(r, other spec.Resolved, live bool) error {
	var err error
	switch {
	case other.SigningKey != "" && r.View.Exposes(other.SigningKey):
		err = fmt.Errorf("cannot let %s see %s: it is the signing key of %s", r.Name, other.SigningKey, other.Name)
	case r.SigningKey != "" && live && other.View.Exposes(r.SigningKey):
		err = fmt.Errorf("cannot use the signing key %s: the agent %s can read it", r.SigningKey, other.Name)
	default:
		return nil
	}
	return hint.With(err, "keep signing keys outside every agent's paths")
}
