package demo

import (
	"context"
	"fmt"
	"os"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/proof"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/supervisor"
)

const check = "sh test.sh"

// items are the backlog. The last passes the check in its own clone, but not once the one before it has landed.
var items = []struct {
	name, wish, script string
	want               run.LandingOutcome
}{
	{"cart", "Fix the rounding in the cart", `echo "rounding=nearest" > cart.sh`, run.LandingDone},
	{"rename", "Rename price to unit_price", `sed -i s/price/unit_price/ price.sh total.sh`, run.LandingDone},
	{"invoice", "Put the price on the invoice", `echo "price >/dev/null" > invoice.sh`, run.LandingCheckFailed},
}

// backlog takes the items through the queue to main. It needs git, which the rest of the demo does not.
func (d *demo) backlog(ctx context.Context) error {
	s, err := findGit(ctx, d.root)
	if err != nil {
		d.say("The backlog is left out, since %v.", err)
		return nil
	}
	for _, step := range []func(context.Context, shop) error{d.queue, d.land, d.verify} {
		if err := step(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) queue(ctx context.Context, s shop) error {
	if err := s.create(ctx); err != nil {
		return err
	}
	d.step("belay queue add: a backlog of three. Each scripted agent gets a clone, a sandbox and the check %q.", check)
	var entries []supervisor.QueueEntry
	for _, item := range items {
		entries = append(entries, supervisor.QueueEntry{Spec: supervisor.Spec{
			Name: item.name, Command: []string{"sh", "-c", item.script}, Dir: s.dir, Check: check,
			Substrate: "builtin", Policy: "workspace", // the user's default policy may want a reviewer
		}})
	}
	if _, err := d.client.AddToQueue(ctx, entries...); err != nil {
		return err
	}
	if _, err := d.client.WaitForQueue(ctx, nil, func(supervisor.QueueChange) {}); err != nil {
		return err
	}
	queue, err := d.client.ListQueue(ctx)
	if err != nil {
		return err
	}
	for i, item := range queue.Items {
		if item.Outcome != run.Done {
			return hint.With(fmt.Errorf("%s did not finish (%s): %s", item.Name, item.Outcome, item.Why), "%s", item.Hint)
		}
		d.say("   %-7s  %-28s  %s, and its check passed", item.Name, items[i].wish, item.Outcome)
	}
	return nil
}

func (d *demo) land(ctx context.Context, _ shop) error {
	d.step("belay land: main moves only if the check also passes on the merged tree.")
	for _, item := range items {
		l, err := d.client.Land(ctx, item.name, supervisor.LandOptions{Message: item.wish})
		switch {
		case err != nil:
			return err
		case l.Outcome != item.want:
			return hint.With(fmt.Errorf("the landing of %s ended as %s: %s", item.name, l.Outcome, l.Error), "%s", l.Hint)
		case l.Outcome == run.LandingDone:
			d.say("   %-7s  landed as %.7s", item.name, l.Commit)
		default:
			d.say("   %-7s  did not land: it passed alone, but fails after the rename", item.name)
			d.say("            | %s", firstLine(l.Check.Output))
		}
	}
	return nil
}

func (d *demo) verify(ctx context.Context, s shop) error {
	d.step("belay verify --commits: each landing is signed. Checking that takes only the public key.")
	key, err := sign.Choose(os.Getenv(sign.Variable), d.state.SigningKey())
	if err != nil {
		return err
	}
	repo, err := git.Store(d.state.Repos()).Open(s.dir)
	if err != nil {
		return err
	}
	defer repo.Close()
	demands := proof.Demands{Keys: []evidence.PublicKey{key.Public()}, Check: true}
	if _, err := proof.Verify(ctx, repo, "start..main", demands); err != nil {
		return err
	}
	if _, err := s.git(ctx, "commit", "--allow-empty", "-m", "A commit made by hand"); err != nil {
		return err
	}
	findings, err := proof.Verify(ctx, repo, "start..main", demands)
	if len(findings) == 0 {
		return err
	}
	for _, f := range findings {
		if f.Valid {
			d.say("   %.7s  %-28s  valid: %s", f.Commit, f.Subject, f.Landing.Summary())
		} else {
			d.say("   %.7s  %-28s  refused: %s", f.Commit, f.Subject, f.Problem)
		}
	}
	return nil
}
