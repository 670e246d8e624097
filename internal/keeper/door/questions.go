package door

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

const (
	// answerTime is how long a connection waits for the operator.
	answerTime = time.Minute
	// maxOpenQuestions and maxQuestions bound what an agent can put before the operator at once, and in a whole run.
	maxOpenQuestions = 8
	maxQuestions     = 200
)

// An Operator is whoever could answer a question now.
type Operator interface {
	// Attending reports whether someone is watching.
	Attending(ctx context.Context) bool
	// AwaitAbsence returns when nobody is, or when ctx is done.
	AwaitAbsence(ctx context.Context)
}

// questions holds refused connections for the operator's answer. There is one question for each rule.
type questions struct {
	open     context.Context
	operator Operator
	network  func() policies.Network
	record   func(run.Event)
	waits    sync.WaitGroup

	mu      sync.Mutex
	pending map[string]*question
	// declined are the rules that the operator has refused, and is not asked about again.
	declined map[string]bool
	count    int
}

type question struct {
	// over is closed once the answer is in the trace.
	over   chan struct{}
	answer context.CancelCauseFunc
}

// A reply is the cause for which a question's context ends.
type reply run.Answer

func (r reply) Error() string { return string(r) }

// ask is the Ask of an egress.Gate.
func (qs *questions) ask(refusal run.Refusal) <-chan struct{} {
	if !qs.network().Ask || !qs.operator.Attending(qs.open) {
		return nil
	}
	qs.mu.Lock()
	defer qs.mu.Unlock()
	if q := qs.pending[refusal.Rule]; q != nil {
		return q.over
	}
	exhausted := len(qs.pending) == maxOpenQuestions || qs.count == maxQuestions
	if exhausted || qs.declined[refusal.Rule] || qs.open.Err() != nil {
		return nil
	}
	ctx, answer := context.WithCancelCause(qs.open)
	q := &question{over: make(chan struct{}), answer: answer}
	qs.pending[refusal.Rule] = q
	qs.count++
	qs.record(run.Asked{Refusal: refusal, Until: time.Now().Add(answerTime).UTC()})
	qs.waits.Go(func() { qs.await(ctx, refusal.Rule, q) })
	if qs.allowed(refusal.Rule) { // since it was refused
		answer(reply(run.AnswerAllowed))
	}
	return q.over
}

// await ends a question. It outlasts a connection that gives up, so that the answer serves the next attempt.
func (qs *questions) await(ctx context.Context, rule string, q *question) {
	timer := time.AfterFunc(answerTime, func() { q.answer(reply(run.AnswerLate)) })
	defer timer.Stop()
	qs.operator.AwaitAbsence(ctx)
	q.answer(reply(run.AnswerUnattended)) // unless it has been answered
	answer := run.AnswerUnattended
	if given, ok := errors.AsType[reply](context.Cause(ctx)); ok {
		answer = run.Answer(given)
	}
	qs.mu.Lock()
	defer qs.mu.Unlock()
	qs.record(run.Answered{Rule: rule, Answer: answer})
	delete(qs.pending, rule)
	close(q.over)
}

func (qs *questions) allowed(rule string) bool { return qs.network().Allows(run.SplitRule(rule)) }

// releaseAllowed ends the questions that the rules now answer.
func (qs *questions) releaseAllowed() {
	qs.mu.Lock()
	defer qs.mu.Unlock()
	for rule, q := range qs.pending {
		if qs.allowed(rule) {
			q.answer(reply(run.AnswerAllowed))
		}
	}
}

// close returns when the last answer is in the trace. Call it once open is done.
func (qs *questions) close() {
	qs.mu.Lock() // a question that is being put gets counted first
	qs.count = maxQuestions
	qs.mu.Unlock()
	qs.waits.Wait()
}

// Decline answers no to the question about a rule, if there is one.
func (d *Door) Decline(rule string) {
	qs := &d.questions
	qs.mu.Lock()
	q := qs.pending[rule]
	if q != nil {
		qs.declined[rule] = true
	}
	qs.mu.Unlock()
	if q != nil {
		q.answer(reply(run.AnswerRefused))
		<-q.over
	}
}
