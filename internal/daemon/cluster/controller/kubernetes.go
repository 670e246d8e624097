package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/store/statedir"
)

// This file has all that the controller asks of Kubernetes about pods, and what it makes of the answers.

// maxWhy bounds what a status quotes of an error.
const maxWhy = 600

// A sighting is what the watch has shown of a pod.
type sighting struct {
	// expected means that the pod existed before this controller started, so that its absence is news.
	expected bool
	listed   bool
	// ended means that the kubelet has seen the holder's container end.
	ended bool
	// doubted means that what Kubernetes says under this name may be of another container than the holder's.
	doubted bool
}

// callAPI makes a request until it succeeds, is refused for good, or ctx ends. failing gets each passing error.
func (c *controller) callAPI(ctx context.Context, request func() error, failing func(error)) error {
	backoff := wait.Backoff{First: 200 * time.Millisecond, Max: 5 * time.Second}
	for {
		if err := c.apiCalls.Acquire(ctx, 1); err != nil {
			return err
		}
		err := request()
		c.apiCalls.Release(1)
		if !kubeapi.IsTemporary(err) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		failing(err)
		if !backoff.Sleep(ctx) {
			return ctx.Err()
		}
	}
}

func existsAlready(err error) error {
	if kubeapi.IsConflict(err) {
		return nil
	}
	return err
}

// create asks for the run's ticket and then its pod. A pod that waits for a missing Secret is slow to try again.
func (p *pod) create(ctx context.Context) {
	c := p.c
	ticketMade, askedBefore := false, p.inherited
	err := c.callAPI(ctx, func() error {
		p.mu.Lock()
		placed, unwanted := p.placed, p.placed.Holder != "" || p.grant.Revoked() || p.seen.listed
		p.mu.Unlock()
		if unwanted {
			return nil
		}
		wanted, err := c.describePod(placed)
		if err != nil {
			return &kubeapi.Error{Message: err.Error()} // which is not temporary
		}
		if !ticketMade {
			if err := c.createTicket(ctx, placed.Pod); err != nil {
				return err
			}
			ticketMade = true
		}
		_, err = c.API.CreatePod(ctx, wanted)
		if err == nil && askedBefore {
			// An earlier request may have made a pod of this name that was deleted by force, and yet gets the lease.
			p.doubt()
		}
		askedBefore = askedBefore || !kubeapi.IsOverQuota(err)
		return existsAlready(err)
	}, func(err error) {
		p.noteUnlessListed(podspec.Pending, "its pod cannot be created yet: "+err.Error())
	})
	if err != nil && ctx.Err() == nil {
		p.noteUnlessListed(podspec.CannotStart, "Kubernetes refused its pod: "+err.Error())
		p.revoke("Kubernetes refused its pod")
	}
}

func (p *pod) doubt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seen.doubted = true
}

func (c *controller) createTicket(ctx context.Context, pod string) error {
	address, err := c.Address(ctx)
	if err != nil {
		return err
	}
	ticket, err := json.Marshal(c.keys.Ticket(address, pod))
	if err != nil {
		return err
	}
	return c.createSecret(ctx, pod, map[string][]byte{podlink.TicketFile: ticket})
}

func (c *controller) createSecret(ctx context.Context, name string, data map[string][]byte) error {
	meta := kubeapi.Meta{Name: name, Labels: map[string]string{podspec.RoleLabel: podspec.RoleAgent}}
	return existsAlready(c.API.CreateSecret(ctx, kubeapi.Secret{Meta: meta, Immutable: true, Data: data}))
}

func (p *pod) noteUnlessListed(trouble, why string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.seen.listed && p.placed.Holder == "" {
		p.placed.Trouble, p.placed.Why = trouble, scrub.Line(why, maxWhy)
		wait.Nudge(p.changed)
	}
}

// remove deletes the pod of a run that is over.
func (p *pod) remove() {
	p.mu.Lock()
	placed := p.placed
	p.mu.Unlock()
	if placed.Removed || p.c.deletePod(placed.Pod) != nil {
		return
	}
	p.c.mu.Lock()
	delete(p.c.pods, placed.Pod)
	p.c.mu.Unlock()
	// The claim keeps this from writing into the folder of another agent of the same name.
	release := p.c.Runs.Claim(p.run.Name())
	defer release()
	if now, err := p.c.loadPlacement(p.run.Dir); err == nil && now.Pod == placed.Pod {
		placed.Removed = true
		_ = placed.save(p.run.Dir) // or else the next controller deletes it again
	}
}

// removeEarlier deletes the pods and tickets of an agent's earlier runs, if the last controller did not get that far.
// The ticket of a pod that is gone would not be found in any other way.
func (c *controller) removeEarlier(latest statedir.Run) {
	for generation := latest.Generation() - 1; generation > 0; generation-- {
		placed, err := c.loadPlacement(latest.Agent().Run(generation))
		if err != nil || placed.Removed || c.deletePod(placed.Pod) != nil {
			return
		}
	}
}

// deletePod deletes the ticket first, since only a pod that is left over would be found again.
func (c *controller) deletePod(name string) error {
	ctx := c.Life.Context()
	err := c.callAPI(ctx, func() error {
		if err := c.API.DeleteSecret(ctx, name); err != nil {
			return err
		}
		return c.API.DeletePod(ctx, name, "")
	}, func(error) {})
	if err != nil && ctx.Err() == nil {
		slog.Error("cannot delete a pod", "pod", name, "err", err)
	}
	return err
}

func (c *controller) watch(ctx context.Context) {
	c.API.WatchPods(ctx, podspec.AgentSelector, kubeapi.PodHandler{
		Changed: func(seen kubeapi.Pod) {
			if p := c.pod(seen.Name); p != nil {
				p.see(seen, false)
			} else if seen.Deleted.IsZero() {
				c.removeStray(seen.Name)
			}
		},
		Gone: func(seen kubeapi.Pod) {
			if p := c.pod(seen.Name); p != nil {
				p.see(seen, true)
			}
		},
		Synced: c.noteAbsent,
		Reachable: func(err error) {
			c.apiError.Set("")
			if err != nil {
				c.apiError.Set(err.Error())
				slog.Warn("cannot watch the pods", "err", err)
			}
		},
	})
}

// noteAbsent finds the pods that were deleted while no controller watched.
func (c *controller) noteAbsent() {
	c.mu.Lock()
	all := slices.Collect(maps.Values(c.pods))
	c.mu.Unlock()
	for _, p := range all {
		p.mu.Lock()
		absent := p.seen.expected && !p.seen.listed
		p.mu.Unlock()
		if absent {
			p.see(kubeapi.Pod{}, true)
		}
	}
}

// removeStray deletes an agent's pod that has no run, such as one that Kubernetes created after its run was stopped.
func (c *controller) removeStray(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.strays[name] {
		return
	}
	c.strays[name] = true
	c.Life.Go(func() {
		_ = c.deletePod(name) // it has logged the error
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.strays, name)
	})
}

// see takes what Kubernetes says of the pod.
func (p *pod) see(seen kubeapi.Pod, gone bool) {
	trouble, why := podspec.Trouble(seen)
	leaving := gone || !seen.Deleted.IsZero()
	if leaving && !slices.Contains([]string{podspec.Evicted, podspec.OutOfMemory, podspec.NodeLost}, trouble) {
		trouble, why = podspec.Deleted, "its pod was deleted"
	}
	_, ended := podspec.Ended(seen)
	p.mu.Lock()
	p.placed.UID = cmp.Or(p.placed.UID, seen.UID)
	p.seen.doubted = p.seen.doubted || seen.UID != "" && seen.UID != p.placed.UID
	p.seen.listed = true
	p.seen.ended = p.seen.ended || ended && !p.seen.doubted
	p.placed.Node = cmp.Or(seen.Spec.NodeName, p.placed.Node)
	// The kubelet reports a start later than the pod does. The first cause of an end is the true one.
	stale := trouble == podspec.Pending && p.placed.Holder != ""
	firstCause := !p.grant.Revoked() || trouble == podspec.Evicted || trouble == podspec.OutOfMemory
	if !p.over && !stale && firstCause && p.farewell == nil {
		p.placed.Trouble, p.placed.Why = trouble, why
	}
	p.mu.Unlock()
	wait.Nudge(p.changed)
	if phase := seen.Status.Phase; leaving || ended || phase == kubeapi.Failed || phase == kubeapi.Succeeded {
		p.revoke(cmp.Or(why, "its pod has ended"))
	}
}
