package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/daemon/export"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

type (
	// Evidence is one run: its status, its receipts, its timeline and its problems.
	Evidence = evidence.Evidence
	// Outcome is a caller's verdict on an agent, for the JUnit file of an Export.
	Outcome = export.Outcome
)

// RunQuery selects runs. The zero value is every generation of every agent.
type RunQuery struct {
	// Names are the agents, which need not exist. None means all.
	Names []string
	// Generation, if not zero, is the only one wanted, and Latest asks for the current one.
	Generation int
	Latest     bool
	// Since leaves out the runs that had ended by then.
	Since time.Time
}

// Evidence returns runs by name and then by generation. Each is checked against
// its own signatures; whose key made those is for belay verify to judge.
func (c *Client) Evidence(ctx context.Context, q RunQuery) ([]Evidence, error) {
	if c.remote() {
		return call(ctx, c, farEvidence, q)
	}
	all, err := c.gather(ctx, q)
	// A record may have been caught between being written and being signed.
	if slices.ContainsFunc(all, func(e Evidence) bool { return e.Fault != nil && e.Fault.Damage == evidence.Added }) {
		return c.gather(ctx, q)
	}
	return all, err
}

func (c *Client) realDir() statedir.Dir { return statedir.Dir(fspath.Real(string(c.dir))) }

func (c *Client) gather(ctx context.Context, q RunQuery) ([]Evidence, error) {
	_, _ = c.connect(ctx, true) // a supervisor that is started only for this does not linger
	o, err := call(ctx, c, api.Attest, q.Names)
	if err != nil {
		return nil, err
	}
	all := []Evidence{}
	for _, st := range o.Agents {
		runs, err := c.realDir().Agent(st.Name).Runs()
		if err != nil {
			return nil, err
		}
		first := len(all)
		for _, dir := range slices.Backward(runs) {
			var current *Status
			if n := dir.Generation(); n > st.Generation || q.Generation != 0 && n != q.Generation || q.Latest && n != st.Generation {
				continue
			} else if n == st.Generation {
				current = &st
			}
			e, err := receipt.Gather(dir, current)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			} else if e.Until().Before(q.Since) {
				break
			}
			all = append(all, e)
		}
		slices.Reverse(all[first:])
	}
	return all, nil
}

// An Export is a folder that runs can be written to.
type Export struct {
	client *Client
	folder export.Folder
	key    sign.Key
}

// NewExport makes dir, or removes an earlier export from it. Call it before
// starting the agents, so that a folder or a key that will not do is found in time.
func (c *Client) NewExport(dir string) (e *Export, err error) {
	if c.remote() {
		return nil, errors.New("cannot export the runs of another host to this one: use belay --host HOST export")
	}
	e = &Export{client: c}
	if err = c.dir.Make(); err != nil {
		return nil, err
	}
	if e.key, err = sign.Choose(os.Getenv(sign.Variable), c.dir.SigningKey()); err != nil {
		return nil, err
	}
	real, err := trust.Of(c.dir).Resolve(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot export to %s: %w", dir, err)
	}
	e.folder, err = export.Prepare(real)
	return e, err
}

// Write puts each run's receipts, trace, recording and artifacts in the folder,
// with a JUnit file, a report and a signed manifest. An agent with no Outcome
// passes if its last run exited with 0 or was stopped.
func (e *Export) Write(ctx context.Context, q RunQuery, outcomes ...Outcome) error {
	runs, err := e.client.Evidence(ctx, q)
	return errors.Join(err, e.folder.Write(e.client.realDir(), runs, outcomes, e.key))
}
