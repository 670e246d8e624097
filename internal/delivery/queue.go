package delivery

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/belay/belay/internal/harness"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/run"
)

// maxWaiting is how many sends may wait for one agent.
const maxWaiting = 128

// Request is one prompt.
type Request struct {
	ID, Text string
	Raw      bool
	// Sender is named in the proof. By default it is the operator.
	Sender string
	// Timeout bounds the wait for the agent, and then, afresh, the wait for proof.
	Timeout time.Duration
}

// Config is what a Queue works with.
type Config struct {
	Agent   Agent
	Profile harness.Profile
	Harness *harness.Harness
	// Locator names the pane in proofs. With none there is no screen, and nothing is proved.
	Locator string
	Record  func(run.Event) error
	// History replays the events of the agent's earlier runs.
	History func(each func(run.Event)) error
	// Redact removes secrets from a line of the screen.
	Redact func(string) string
}

// A Queue holds the sends to one agent.
type Queue struct {
	Config
	waiting chan *job
	history func() (Ledger, error)

	mu     sync.Mutex
	jobs   map[string]*job
	closed bool
}

type job struct {
	Request
	sum string
	// ctx ends the wait for the agent. It does not end a prompt that is being typed.
	ctx      context.Context
	withdraw context.CancelFunc
	// claim takes the job for delivery, unless ctx has ended and so refused it.
	claim  func() bool
	done   chan struct{}
	result run.Result
}

// NewQueue returns a Queue, which delivers while Serve runs.
func NewQueue(c Config) *Queue {
	return &Queue{
		Config: c, waiting: make(chan *job, maxWaiting), jobs: map[string]*job{},
		history: sync.OnceValues(func() (Ledger, error) { return ReadLedger(c.History) }),
	}
}

// Add queues a prompt, and returns a function that waits for its result. A
// repeated ID gets the first one's result, unless that typed nothing.
func (q *Queue) Add(r Request) (wait func() run.Result) {
	sum := Sum(r.Text)
	now := func(result run.Result) func() run.Result { return func() run.Result { return result } }
	q.mu.Lock()
	defer q.mu.Unlock()
	if j, ok := q.jobs[r.ID]; ok {
		return func() run.Result {
			<-j.done
			return repeat(j.result, sum)
		}
	}
	text, err := Clean(r.Text, r.Raw, q.Harness)
	if err == nil && r.ID != run.BootPrompt {
		var earlier Ledger
		if earlier, err = q.history(); err == nil {
			if result, ok := earlier.Repeat(r.ID, sum); ok {
				return now(result)
			}
		}
	}
	switch {
	case err != nil:
	case q.closed:
		err = errEnding
	case len(q.waiting) == cap(q.waiting):
		err = fmt.Errorf("%d sends are already waiting for the agent", maxWaiting)
	}
	if err != nil {
		return now(q.conclude(r, sum, outcome{verdict: run.NotTyped, err: err}))
	}
	j := &job{Request: r, sum: sum, done: make(chan struct{})}
	j.Text = text
	j.ctx, j.withdraw = context.WithTimeout(context.Background(), r.Timeout)
	j.claim = context.AfterFunc(j.ctx, func() {
		q.finish(j, outcome{verdict: run.NotTyped, err: errors.New("its time ran out behind earlier sends")})
	})
	q.jobs[r.ID] = j
	q.waiting <- j
	return func() run.Result {
		<-j.done
		return j.result
	}
}

// Withdraw gives up a send, if nothing of it has been typed.
func (q *Queue) Withdraw(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j, ok := q.jobs[id]; ok {
		j.withdraw()
	}
}

var errEnding = errors.New("the run is ending")

// Serve delivers until ctx is done, and then refuses what is left.
func (q *Queue) Serve(ctx context.Context) {
	defer context.AfterFunc(ctx, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.closed = true
		close(q.waiting)
	})()
	for j := range q.waiting {
		if j.claim() {
			q.finish(j, q.deliver(ctx, j))
		}
	}
}

func (q *Queue) finish(j *job, o outcome) {
	j.result = q.conclude(j.Request, j.sum, o)
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.Text = ""; o.verdict == run.NotTyped {
		delete(q.jobs, j.ID)
	}
	j.withdraw()
	close(j.done)
}

// outcome is how a delivery ended, and what was last seen.
type outcome struct {
	verdict run.Verdict
	method  string
	err     error
	view    View
}

// conclude records an outcome, and returns it as a result.
func (q *Queue) conclude(r Request, sum string, o outcome) run.Result {
	e := run.Delivered{Result: run.Result{Verdict: o.verdict, SHA256: sum, ID: r.ID}}
	if o.err != nil {
		e.Reason, e.Hint = o.err.Error(), hint.Of(o.err)
		for _, line := range quote(o.view.Screen) {
			e.Screen = append(e.Screen, q.Redact(line))
		}
	}
	if q.Locator != "" {
		e.Proof = proof(o, q.Locator, r.Sender, sum)
	}
	// The verdict stands even if its record is lost: Sending already bars a repeat.
	_ = q.Record(e)
	return e.Result
}
