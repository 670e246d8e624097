package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// A fakeRun outlives queues, as a keeper outlives supervisors.
type fakeRun struct {
	job    Job
	report func(Progress)
	end    End
	ended  chan struct{}
}

// A rig is a queue in a synctest bubble, and the Launcher that it uses.
type rig struct {
	*Queue
	t    *testing.T
	dir  string
	stop func()
	busy atomic.Bool

	mu   sync.Mutex
	runs []*fakeRun
}

func withRig(t *testing.T, limit int, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: t.TempDir(), stop: func() {}}
		defer func() { r.stop() }()
		r.reopen()
		r.set(api.QueueSettings{Limit: &limit})
		test(r)
	})
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
	synctest.Wait()
}

// reopen replaces the queue with one that knows only what is on disk.
func (r *rig) reopen() {
	r.stop()
	q, err := Open(Config{Dir: r.dir, Launcher: r, Changed: func(busy bool) { r.busy.Store(busy) }})
	r.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { q.Serve(ctx) })
	r.Queue = q
	r.stop = func() {
		cancel()
		serving.Wait()
	}
	synctest.Wait()
}

func (r *rig) Run(ctx context.Context, job Job, report func(Progress)) (End, error) {
	r.mu.Lock()
	i := slices.IndexFunc(r.runs, func(f *fakeRun) bool { return f.job.Name == job.Name && f.job.After == job.After })
	if i < 0 {
		i = len(r.runs)
		r.runs = append(r.runs, &fakeRun{job: job, ended: make(chan struct{})})
		r.runs[i].end.Generation = job.After + 1
	}
	f := r.runs[i]
	f.report = report
	progress := f.end.Progress
	r.mu.Unlock()
	report(progress)
	select {
	case <-f.ended:
		return f.end, nil
	case <-ctx.Done():
		return End{}, ctx.Err()
	}
}

func (r *rig) Exists(name string) bool { return name == "outsider" }

func (r *rig) CheckNeed(name string) error {
	if !r.Exists(name) {
		return errors.New("there is no such agent")
	}
	return nil
}

// batch makes an item of each word. "b:a,c" is b, which needs a and c.
func batch(words string) api.QueueAddParams {
	p := api.QueueAddParams{Request: rand.Text(), Parts: [][]byte{[]byte("shared secret")}}
	for word := range strings.FieldsSeq(words) {
		name, needs, _ := strings.Cut(word, ":")
		order := api.QueueOrder{Name: name, Parts: []int{len(p.Parts), 0}}
		if needs != "" {
			order.Needs = strings.Split(needs, ",")
		}
		p.Items = append(p.Items, order)
		p.Parts = append(p.Parts, []byte("for "+name))
	}
	return p
}

func (r *rig) add(words string) {
	r.t.Helper()
	_, err := r.Add(batch(words), r)
	r.must(err)
}

func (r *rig) set(p api.QueueSettings) {
	r.t.Helper()
	_, err := r.Set(p)
	r.must(err)
}

func (r *rig) last(name string) *fakeRun {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range slices.Backward(r.runs) {
		if f.job.Name == name {
			return f
		}
	}
	r.t.Fatalf("%s has not run", name)
	return nil
}

func (r *rig) progress(name string, p Progress) {
	f := r.last(name)
	p.Generation = f.end.Generation
	f.end.Progress = p
	f.report(p)
	synctest.Wait()
}

func (r *rig) end(name string, outcome run.Outcome) {
	f := r.last(name)
	f.end.Outcome = outcome
	close(f.ended)
	synctest.Wait()
}

// started checks all the runs that there have been, in any order.
func (r *rig) started(want string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	for _, f := range r.runs {
		names = append(names, f.job.Name)
	}
	slices.Sort(names)
	if got := strings.Join(names, " "); got != want {
		r.t.Fatalf("the runs are %q, want %q", got, want)
	}
}

func (r *rig) settled(names ...string) bool {
	now, err := r.Next(context.Background(), api.QueueNextParams{Names: names})
	r.must(err)
	return now.Settled
}
