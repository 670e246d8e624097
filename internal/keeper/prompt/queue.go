// Package prompt decides what an agent is told, and when. Its [Queue] delivers prompts in order and at most once,
// through a driver. The prompts come from the operator, the recipe, declared actions and the inbox.
package prompt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/turn"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
)

// maxWaiting is how many sends may wait for one agent.
const maxWaiting = 128

// Request is one prompt.
type Request struct {
	ID, Text string
	Raw      bool
	// Sender is named in the proof. By default it is the operator.
	Sender string
	// Timeout bounds the wait for the agent. The proof may go on for api.Overtime beyond it.
	Timeout time.Duration
	// Await, if set, is called when it is the prompt's turn, and returns when the wait for the agent may begin.
	Await func(context.Context)

	// asked is set if Text has belay's briefing in it, and is the rest.
	asked *string
	// preface is belay's briefing for a prompt that keeps its own ID and sum.
	preface string
	// first is set for the prompt that a run starts with. It goes ahead of any send that came while the run launched.
	first bool
	// attempt is set for a further attempt at the last turn.
	attempt int
}

// Answer is a send's result, and whether sending it again could repeat anything.
type Answer struct {
	run.Result
	// Unread means that the text was typed and taken back before the agent read any of it.
	Unread bool
}

// Config is what a Queue works with.
type Config struct {
	Driver  driver.Driver
	Harness *harness.Harness
	Turns   *turn.Tracker
	// Pane names the agent's pane in proofs, which are made only if the driver has a screen.
	Pane string
	// Record writes an event to the trace.
	Record func(run.Event) error
	// History replays the events of the agent's earlier runs.
	History func(each func(run.Event)) error
	// Redact removes secrets from a line of the screen.
	Redact func(string) string
	// Notices go ahead of the next prompt. Finished is called after each prompt's verdict. Either may be nil.
	Notices  *Notices
	Finished func()
}

// A Queue holds the sends to one agent.
type Queue struct {
	config  Config
	history func() (runlog.Prompts, error)
	// added tells Serve of a new job.
	added chan struct{}

	mu sync.Mutex
	// jobs has, by ID, the sends that are under way or have typed something.
	jobs map[string]*job
	// waiting are the jobs whose turn has yet to come, in order.
	waiting []*job
	// closed means that Serve is over, and refusing that the run has done its work.
	closed, refusing bool
}

type job struct {
	Request
	sum string
	// ctx ends the wait for the agent. It does not end a prompt that is being typed.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// claim takes the job for delivery, unless ctx has ended and so refused it.
	claim  func() bool
	done   chan struct{}
	answer Answer
	// turn is the number of the turn that the prompt started.
	turn int
}

var (
	errEnding    = errors.New(run.RunEnding)
	errWithdrawn = errors.New("it was withdrawn by its sender")
	errExpired   = errors.New("its time ran out behind earlier sends")
)

// NewQueue returns a Queue, which delivers while Serve runs.
func NewQueue(c Config) *Queue {
	return &Queue{
		config: c, added: make(chan struct{}, 1), jobs: map[string]*job{},
		history: sync.OnceValues(func() (runlog.Prompts, error) { return runlog.ReadPrompts(c.History) }),
	}
}

// Send queues a prompt, and waits for its answer. If ctx ends before anything is typed, nothing is.
func (q *Queue) Send(ctx context.Context, r Request) Answer {
	if ctx.Err() != nil {
		return Answer{Result: q.conclude(r, run.PromptSum(r.Text), 0, notTyped(errWithdrawn))}
	}
	answer := q.Add(r)
	defer context.AfterFunc(ctx, func() { q.Withdraw(r.ID) })()
	return answer()
}

// SendForCall is Send for a call from the supervisor. The prompt is withdrawn if the caller
// gives up, but not if the supervisor dies, since the caller then asks the next supervisor.
func (q *Queue) SendForCall(call context.Context, r Request) run.Result {
	wanted, withdraw := context.WithCancel(context.Background())
	defer withdraw()
	follow := func() {
		if errors.Is(context.Cause(call), rpc.ErrCancelled) {
			withdraw()
		}
	}
	follow() // a keeper that was suspended reads the call and its cancellation together
	defer context.AfterFunc(call, follow)()
	return q.Send(wanted, r).Result
}

// Add queues a prompt, and returns a function that waits for its answer. A
// repeated ID gets the first one's result, unless that typed nothing.
func (q *Queue) Add(r Request) (answer func() Answer) {
	sum := run.PromptSum(r.Text)
	now := func(result run.Result) func() Answer { return func() Answer { return Answer{Result: result} } }
	q.mu.Lock()
	defer q.mu.Unlock()
	if j, ok := q.jobs[r.ID]; ok {
		return func() Answer {
			<-j.done
			return Answer{Result: runlog.Repeated(j.answer.Result, sum)}
		}
	}
	text, err := harness.CleanPrompt(r.Text, r.Raw, q.config.Harness)
	if err == nil && r.ID != run.BootPrompt {
		var earlier runlog.Prompts
		earlier, err = q.history()
		if err == nil {
			if result, ok := earlier.Repeat(r.ID, sum); ok {
				return now(result)
			}
		}
	}
	switch {
	case err != nil:
	case q.closed || q.refusing:
		err = errEnding
	case len(q.waiting) == maxWaiting:
		err = fmt.Errorf("%d sends are already waiting for the agent", maxWaiting)
	}
	if err != nil {
		return now(q.conclude(r, sum, 0, notTyped(err)))
	}
	r.Text = text
	j := q.enqueue(r, sum)
	return func() Answer {
		<-j.done
		return j.answer
	}
}

// enqueue adds a job, which refuses itself if it expires or is withdrawn before its turn. q.mu must be held.
func (q *Queue) enqueue(r Request, sum string) *job {
	j := &job{Request: r, sum: sum, done: make(chan struct{})}
	timed, stopTimer := context.WithTimeoutCause(context.Background(), r.Timeout, errExpired)
	ctx, cancel := context.WithCancelCause(timed)
	j.ctx = ctx
	j.cancel = func(cause error) {
		cancel(cause)
		stopTimer()
	}
	j.claim = context.AfterFunc(ctx, func() { q.finish(j, notTyped(context.Cause(ctx))) })
	q.jobs[r.ID] = j
	if r.first {
		q.waiting = slices.Insert(q.waiting, 0, j)
	} else {
		q.waiting = append(q.waiting, j)
	}
	wait.Nudge(q.added)
	return j
}

// Withdraw gives up a send, if nothing of it has been typed.
func (q *Queue) Withdraw(id string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j, ok := q.jobs[id]; ok {
		j.cancel(errWithdrawn)
	}
}

// Serve delivers until ctx is done, and then refuses what is left.
func (q *Queue) Serve(ctx context.Context) {
	for {
		j, closed := q.next(ctx)
		switch {
		case j != nil:
			q.finish(j, q.deliver(ctx, j))
		case closed:
			return
		default:
			select {
			case <-q.added:
			case <-ctx.Done():
			}
		}
	}
}

// next claims the first job that still waits, if there is one. It closes the queue once ctx is done.
func (q *Queue) next(ctx context.Context) (j *job, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = ctx.Err() != nil
	for len(q.waiting) > 0 {
		first := q.waiting[0]
		q.waiting = slices.Delete(q.waiting, 0, 1)
		if first.claim() {
			return first, q.closed
		}
	}
	return nil, q.closed
}

func (q *Queue) finish(j *job, o driver.Outcome) {
	j.answer = Answer{Result: q.conclude(j.Request, j.sum, j.turn, o), Unread: o.Unread}
	if q.config.Finished != nil {
		defer q.config.Finished()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	j.Text = ""
	if o.Verdict == run.NotTyped {
		delete(q.jobs, j.ID)
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(other *job) bool { return other == j })
	j.cancel(nil)
	close(j.done)
}

// conclude records an outcome, and returns it as a result.
func (q *Queue) conclude(r Request, sum string, turn int, o driver.Outcome) run.Result {
	e := run.Delivered{Result: run.Result{Verdict: o.Verdict, SHA256: sum, ID: r.ID, Turn: turn}}
	if o.Err != nil {
		e.Reason, e.Hint = o.Err.Error(), hint.Of(o.Err)
		for _, line := range quote(o.Seen.Screen) {
			e.Screen = append(e.Screen, q.config.Redact(line))
		}
	}
	if q.config.Driver.Capabilities().Screen {
		e.Proof = proof(o, q.config.Pane, r.Sender, sum)
	}
	// The verdict stands even if its record is lost: Sending already bars a repeat.
	_ = q.config.Record(e)
	return e.Result
}
