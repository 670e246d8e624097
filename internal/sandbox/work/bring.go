package work

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
)

// timeLimit bounds one visit to a clone, in which the agent's own filters may run.
const timeLimit = 5 * time.Minute

// Bring puts all that is in an agent's clone on the agent's branch in the operator's repository. The agent may be
// live. It is safe to repeat, and after a kill. If it fails, the result has the cause and the work from before.
func Bring(ctx context.Context, c Config) run.Work {
	return c.visitForWork(ctx, (*bringer).bring)
}

// SetAside notes that what has changed in the clone since the last [Bring] is not the agent's work, as after a check.
// Such a file stays off the branch until the agent changes or commits it.
func SetAside(ctx context.Context, c Config) error {
	_, err := c.visit(ctx, false, func(b *bringer, ctx context.Context) error {
		if !b.record.Work.Brought() {
			return nil
		}
		b.order.TreeOnly, b.order.Aside = true, aside{}
		if err := b.exchange(ctx); err != nil {
			return err
		}
		b.record.Aside = aside{Before: b.record.Work.Tree, After: b.places[0].parcel.Tree}
		return nil
	})
	return err
}

// A bringer is one visit to a clone, under the lock of the agent's record.
type bringer struct {
	Config
	record *record
	order  order
	// places are the operator's repository and its submodules, by the IDs of their orders.
	places []*place
	notes  []string
	// keepDeleted leaves a branch that the operator has deleted so, if there is no new work.
	keepDeleted bool
}

// A place is a repository of the operator's that work comes back to.
type place struct {
	*git.Repo
	base string
	// top is its work tree in the clone. A submodule lies at path in outer.
	top, path string
	outer     *place
	// parcel is nil unless one has been admitted.
	parcel *parcel
}

// An errand is what to do on a visit.
type errand func(*bringer, context.Context) error

// visitForWork returns the agent's work, which has the error if act fails.
func (c Config) visitForWork(ctx context.Context, act errand) run.Work {
	w, _ := c.visit(ctx, true, act)
	return w
}

// visit saves the record after act, and returns the agent's work. forWork means that a failure leaves that outdated.
func (c Config) visit(ctx context.Context, forWork bool, act errand) (run.Work, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	r, lock, err := lockRecord(ctx, c.Dir)
	if err != nil {
		w, _ := Latest(c.Dir)
		w.Error = c.explain(ctx, err)
		return w, err
	}
	defer lock.Close()
	b := &bringer{Config: c, record: r}
	defer b.close()
	if err = b.open(ctx); err == nil {
		err = act(b, ctx)
	}
	err = cmp.Or(b.killed(), err)
	if err == nil {
		err = r.save()
	}
	if err != nil && forWork {
		r.Work.Error = c.explain(ctx, err)
		_ = r.save() // the caller has the first error
	}
	return r.Work, err
}

func (c Config) explain(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		return "it was cut off, or took too long"
	}
	return c.shown(err.Error(), 600)
}

func (c Config) shown(text string, limit int) string {
	return scrub.Line(c.Secrets.Redact(text), limit)
}

// OpenRepository opens the operator's repository of a clone, even if the work tree that it was made from is gone.
func OpenRepository(state statedir.Dir, c spec.Clone) (*git.Repo, error) {
	store := git.Store(state.Repos())
	if at, ok := store.Locate(c.Repo); ok && at.Common == c.Common {
		return store.Open(c.Repo)
	}
	return store.OpenGitDir(c.Common)
}

func (b *bringer) open(ctx context.Context) error {
	made, err := clone.Load(*b.Agent.Clone)
	if err != nil {
		return err
	}
	made.Path = b.Agent.Clone.Path
	if len(made.From) > 0 {
		b.record.Start, b.record.Parts = made.Start, append([]string{made.Commit}, made.From...)
	}
	if !fspath.Exists(made.Path + "/.git") {
		return errors.New("the clone has no .git")
	}
	repo, err := OpenRepository(b.Dir.State(), made.Clone)
	if err != nil {
		return err
	}
	root := &place{Repo: repo, base: made.Commit, top: made.Path}
	if b.order, err = b.orderFor(ctx, root); err != nil {
		return err
	}
	_ = repo.ClearStaleLocks(ctx) // a killed visit may have left one, and an update reports any that stays
	b.order.Aside, b.order.Boundary = b.record.Aside, rand.Text()
	b.order.Message = fmt.Sprintf("Work of %s\n\nThe agent left this uncommitted, and belay committed it.", b.Dir.Name())
	b.order.Hide = b.Agent.View.HidePatterns
	b.order.Copied, err = copied(ctx, repo, made.Clone, root.base)
	return cmp.Or(b.killed(), err)
}

// killed returns the error of a git that was killed during the visit. Its silence may have been taken for a no.
func (b *bringer) killed() (err error) {
	for _, p := range b.places {
		err = cmp.Or(err, p.Killed())
	}
	return err
}

func (b *bringer) close() {
	for _, p := range b.places {
		p.Close()
	}
}

func (b *bringer) orderFor(ctx context.Context, p *place) (order, error) {
	o := order{ID: len(b.places), Top: p.top, Base: p.base}
	b.places = append(b.places, p)
	branches, err := p.Branches()
	haves := []string{p.base, b.record.Tip}
	for _, commit := range branches {
		haves = append(haves, commit)
	}
	if err == nil {
		o.Haves, err = p.Present(ctx, haves...)
	}
	for _, sub := range p.OpenSubmodules(ctx, p.base) {
		inner := &place{Repo: sub.Repo, base: sub.Commit, top: p.top + "/" + sub.Path, path: sub.Path, outer: p}
		next, failure := b.orderFor(ctx, inner)
		o.Submodules, err = append(o.Submodules, next), cmp.Or(err, failure)
	}
	return o, err
}

// exchange sends the order into a sandbox, and admits what comes out.
func (b *bringer) exchange(ctx context.Context) error {
	var order bytes.Buffer
	if err := gob.NewEncoder(&order).Encode(b.order); err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	answer, out := io.Pipe()
	ran := make(chan error, 1)
	go func() {
		err := b.Run(running, []string{Self, WrapCommand}, &order, out)
		ran <- err
		_ = out.CloseWithError(err)
	}()
	err := b.receive(ctx, multipart.NewReader(answer, b.order.Boundary))
	if err == nil {
		_, _ = io.CopyN(io.Discard, answer, maxParcel)
	}
	select {
	case failure := <-ran: // it may be why the answer was cut short
		return cmp.Or(failure, err)
	default:
		stop()
		_ = answer.Close()
		<-ran
		return cmp.Or(err, errors.New("the clone's sandbox printed more than its answer"))
	}
}

func (b *bringer) receive(ctx context.Context, parts *multipart.Reader) error {
	for b.places[0].parcel == nil {
		part, err := parts.NextRawPart()
		if err != nil {
			return fmt.Errorf("cannot read the answer from the clone's sandbox: %w", err)
		}
		var p parcel
		if err := json.NewDecoder(io.LimitReader(part, maxParcel)).Decode(&p); err != nil || !b.expects(p) {
			return errors.New("the answer from the clone's sandbox makes no sense")
		}
		if !b.order.TreeOnly {
			if part, err = parts.NextRawPart(); err == nil {
				err = b.admit(ctx, &p, part)
			}
		}
		if err != nil {
			return err
		}
		b.places[p.ID].parcel = &p
	}
	return nil
}

func (b *bringer) expects(p parcel) bool {
	odd := func(name string) bool { return !git.IsObjectName(name) }
	return p.ID >= 0 && p.ID < len(b.places) && b.places[p.ID].parcel == nil &&
		len(p.Heads) > 0 && len(p.Heads) <= maxListed && !slices.ContainsFunc(p.Heads, odd) && !odd(p.Tip) && !odd(p.Tree)
}

func (b *bringer) admit(ctx context.Context, p *parcel, pack io.Reader) error {
	to := b.places[p.ID]
	in := git.Incoming{Pack: pack, Tip: p.Tip, Base: to.base}
	if len(b.order.Copied)+len(b.order.Hide) > 0 {
		in.Withheld = func(name string) bool { return b.order.covers(to.top, name) }
	}
	if gitDir := fspath.From("/", p.GitDir); fspath.Within(gitDir, b.Agent.Clone.Path) && gitDir == fspath.Real(gitDir) {
		in.LFS = git.LFSFiles(gitDir)
	}
	admitted, err := to.Admit(ctx, in)
	if err != nil && to.outer != nil {
		err = fmt.Errorf("in the submodule %.200q, %w", to.path, err)
	}
	p.Tree = admitted.Tree
	b.notes = append(b.notes, admitted.Notes...)
	return err
}
