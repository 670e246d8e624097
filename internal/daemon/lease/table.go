package lease

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/policies"
)

const maxResource, maxHeld = 200, 100

// A Table is the leases of one state directory. A change is in its file before
// it is answered, so the next supervisor knows all that this one granted.
type Table struct {
	Path string
	// Live reports whether a holder's run may still have a process.
	Live func(api.Holder) bool

	mu sync.Mutex
}

// Serve performs a request for a holder.
func (t *Table) Serve(who api.Holder, r api.LeaseRequest) (api.LeaseAnswer, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var all []api.Lease
	if err := atomicfile.ReadJSON(t.Path, &all); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return api.LeaseAnswer{}, hint.With(fmt.Errorf("cannot read the leases: %w", err), "deleting that file ends them all")
	}
	now := time.Now().UTC()
	all = slices.DeleteFunc(all, func(l api.Lease) bool {
		return !now.Before(l.Expires) || l.Holder != api.OperatorHolder && !t.Live(l.Holder)
	})
	if r.Op == api.LeaseList {
		return api.LeaseAnswer{Leases: append([]api.Lease{}, all...)}, nil
	}
	if err := clean(&r); err != nil {
		return api.LeaseAnswer{}, err
	}
	all, a, err := apply(r, all, who, now)
	if err != nil || len(a.Leases) == 0 {
		return a, err
	}
	if err := atomicfile.WriteJSON(t.Path, all); err != nil {
		return api.LeaseAnswer{}, fmt.Errorf("cannot %s %q: %w", r.Op, r.Resource, err)
	}
	return a, nil
}

// clean checks a request, and normalizes the resource's name so that spellings which look alike are equal.
func clean(r *api.LeaseRequest) error {
	r.Resource = norm.NFC.String(strings.TrimSpace(r.Resource))
	r.TTL = cmp.Or(r.TTL, DefaultTTL)
	odd := func(c rune) bool { return !unicode.IsPrint(c) || c == utf8.RuneError }
	switch {
	case r.Op != api.LeaseAcquire && r.Op != api.LeaseRenew && r.Op != api.LeaseRelease:
		return fmt.Errorf("this belay's leases have no operation %.20q", r.Op)
	case r.Resource == "" || utf8.RuneCountInString(r.Resource) > maxResource || strings.ContainsFunc(r.Resource, odd):
		return fmt.Errorf("a resource's name is one line of 1 to %d visible characters", maxResource)
	case policies.SecretIn(r.Resource) != "":
		return errors.New("the resource's name looks like a secret, and every agent could list it")
	case r.TTL < 0 || r.TTL > MaxTTL:
		return errors.New("a lease lasts at most 24h at a time")
	}
	return nil
}

// apply returns the live leases, which are in order of their resources, as the request leaves them.
func apply(r api.LeaseRequest, all []api.Lease, who api.Holder, now time.Time) ([]api.Lease, api.LeaseAnswer, error) {
	i, held := slices.BinarySearchFunc(all, r.Resource, func(l api.Lease, name string) int {
		return strings.Compare(l.Resource, name)
	})
	another := held && all[i].Holder != who
	switch {
	case r.Force && (who != api.OperatorHolder || r.Op != api.LeaseRelease):
		return nil, api.LeaseAnswer{}, errors.New("only the operator can force a release")
	case another && r.Op == api.LeaseAcquire:
		return all, api.LeaseAnswer{Busy: &all[i]}, nil
	case another && !r.Force:
		return nil, api.LeaseAnswer{}, hint.With(all[i].Taken(),
			"only its holder can %s it; the operator can end it with belay lock release --force", r.Op)
	case !held && r.Op == api.LeaseRenew:
		return nil, api.LeaseAnswer{}, hint.With(fmt.Errorf("you hold no lease on %q", r.Resource),
			"if it expired, another may have used the resource since; acquire it again")
	case !held && r.Op == api.LeaseRelease:
		return all, api.LeaseAnswer{Leases: []api.Lease{}}, nil
	case r.Op == api.LeaseRelease:
		ended := all[i]
		return slices.Delete(all, i, i+1), api.LeaseAnswer{Leases: []api.Lease{ended}}, nil
	case !held:
		if len(slices.DeleteFunc(slices.Clone(all), func(l api.Lease) bool { return l.Holder != who })) >= maxHeld {
			return nil, api.LeaseAnswer{}, fmt.Errorf("one holder may have at most %d leases", maxHeld)
		}
		all = slices.Insert(all, i, api.Lease{Resource: r.Resource, Holder: who, Since: now})
	}
	all[i].Expires = now.Add(r.TTL)
	return all, api.LeaseAnswer{Leases: []api.Lease{all[i]}}, nil
}
