package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/agent/backlog"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/rekey"
)

// nameTries is how often names are made up anew, if others keep taking them first.
const nameTries = 10

// AddToQueue resolves each entry from the caller's directory and environment, and adds all of them or none.
func (s *Service) AddToQueue(ctx context.Context, r api.QueueRequest) ([]api.QueueAdded, error) {
	return AddEntries(ctx, s.Connection, r, s.resolveEntries)
}

// A Resolver turns entries that have their names into what a queue takes.
type Resolver func(context.Context, []api.QueueEntry) (api.QueueAddParams, error)

// AddEntries names the entries of a request, and adds those that are new to the queue at the other end of c.
func AddEntries(
	ctx context.Context, c *service.Connection, r api.QueueRequest, resolveAll Resolver,
) ([]api.QueueAdded, error) {
	wanted := backlog.Names(r)
	var tried []api.QueueName
	var failure error
	for range nameTries {
		names, err := service.Call(ctx, c, api.QueueNames, wanted)
		if err != nil {
			return nil, err
		}
		if failure != nil && slices.EqualFunc(names, tried, func(a, b api.QueueName) bool { return a.Name == b.Name }) {
			break
		}
		added, err := addNamed(ctx, c, r, names, resolveAll)
		if !errors.Is(err, api.ErrInUse) {
			return added, err
		}
		tried, failure = names, err
	}
	return nil, failure
}

func addNamed(
	ctx context.Context, c *service.Connection, r api.QueueRequest, names []api.QueueName, resolveAll Resolver,
) ([]api.QueueAdded, error) {
	all := make([]api.QueueAdded, len(names))
	var entries []api.QueueEntry
	var places []int
	for i, n := range names {
		if n.Existing != nil {
			all[i] = api.QueueAdded{QueueItem: *n.Existing, Existed: true}
			continue
		}
		entry := r.Entries[i]
		entry.Spec.Name, entry.Spec.Clone, entry.Key = n.Name, true, n.Key
		entries = append(entries, entry)
		places = append(places, i)
	}
	if len(entries) == 0 {
		return all, nil
	}
	batch, err := resolveAll(ctx, entries)
	if err != nil {
		return nil, err
	}
	batch.Request = r.Request
	added, err := service.Call(ctx, c, api.QueueAdd, batch)
	if err != nil {
		return nil, err
	}
	for i, a := range added {
		all[places[i]] = a
	}
	return all, nil
}

// resolveEntries makes now every check that could otherwise fail when nobody is there.
func (s *Service) resolveEntries(ctx context.Context, entries []api.QueueEntry) (api.QueueAddParams, error) {
	var batch api.QueueBatch
	resolver := resolve.Batch{State: s.dir}
	checked := map[string]bool{}
	var mu sync.Mutex
	take := func(entry api.QueueEntry) error {
		captured, secrets, err := resolver.Capture(resolve.Spec(entry.Spec))
		if err == nil {
			err = CheckUnattended(captured.Resolved)
		}
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if err := captured.Consent(entry.Spec.Accept); err != nil {
			return err
		}
		if !checked[captured.Program] {
			checked[captured.Program] = true
			checks, err := s.cheapChecks(ctx, captured.Resolved, secrets)
			if err := errors.Join(err, preflight.Err(checks)); err != nil {
				return err
			}
		}
		order := api.QueueOrder{Key: entry.Key, Title: backlog.Title(entry.Spec), Needs: entry.Needs}
		return batch.Append(order, captured.Resolved, secrets)
	}
	if err := rekey.Adopt(s.dir); err != nil {
		return api.QueueAddParams{}, err
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	place := map[string]int{}
	for i, entry := range entries {
		place[entry.Spec.Name] = i
		group.Go(func() error {
			if running.Err() != nil {
				return running.Err()
			}
			if err := take(entry); err != nil {
				return fmt.Errorf("cannot queue %.60s: %w", entry.Spec.Name, err)
			}
			return nil
		})
	}
	err := group.Wait()
	slices.SortFunc(batch.Items, func(a, b api.QueueOrder) int { return cmp.Compare(place[a.Name], place[b.Name]) })
	return batch.QueueAddParams, err
}

// CheckUnattended refuses an agent that would never start in the background, or never give its slot back.
func CheckUnattended(r spec.Resolved) error {
	h, err := harness.New(r.Harness)
	if err != nil {
		return err
	}
	own := h.OwnPrompt(r.Command)
	switch {
	case r.Substrate.Name == spec.Plain:
		return hint.With(errors.New("plain is the caller's own terminal"), "use another --substrate")
	case r.Restart != lifecycle.Never:
		return hint.With(errors.New("an item is never restarted"), "use --attempts, or later belay queue retry")
	case r.Origin.Singleton != "":
		return errors.New("its recipe is a singleton")
	case own.Headless != "" && r.Prompt != "":
		return hint.With(fmt.Errorf("with %s, %s takes no prompt from belay", own.Headless, r.Harness.Name),
			"leave out %s", own.Headless)
	case own.Headless == "" && own.Given:
		return hint.With(errors.New("its command holds a prompt"), "give that text to belay with --prompt")
	case own.Headless == "" && !r.Harness.Generic && strings.TrimSpace(r.Prompt) == "":
		return hint.With(errors.New("it has no prompt"), "say what it is to do with --prompt, or give a list with --from")
	}
	return nil
}
