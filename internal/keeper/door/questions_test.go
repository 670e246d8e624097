package door

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

type operator struct{ wait.Value[bool] }

func (o *operator) Attending(context.Context) bool { return o.Get() }

func (o *operator) AwaitAbsence(ctx context.Context) {
	_, _ = o.Until(ctx, func(attending bool) bool { return !attending })
}

func TestAQuestionEndsInBoundedTimeAndOnlyWaitsForSomeone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var person operator
		var network wait.Value[policies.Network]
		var answers []run.Answer
		d := &Door{questions: questions{
			open: t.Context(), operator: &person, network: network.Get,
			pending: map[string]*question{}, declined: map[string]bool{},
			record: func(e run.Event) {
				if answered, ok := e.(run.Answered); ok {
					answers = append(answers, answered.Answer)
				}
			},
		}}
		ask := func(rule string) <-chan struct{} { return d.questions.ask(run.Refusal{Target: rule, Rule: rule}) }
		notAsked := func(rule, when string) {
			t.Helper()
			if ask(rule) != nil {
				t.Fatal("the operator was asked " + when)
			}
		}
		person.Set(true)
		notAsked("a.test:1", "with no ask in the policy")
		network.Set(policies.Network{Ask: true})

		start, over := time.Now(), ask("a.test:1")
		if ask("a.test:1") != over {
			t.Error("one rule made two questions")
		}
		<-over
		if waited := time.Since(start); waited != answerTime {
			t.Errorf("it waited %v", waited)
		}

		ask("a.test:1")
		d.Decline("a.test:1")
		notAsked("a.test:1", "again after a no")

		over = ask("b.test:443")
		rule, _ := policies.ParseRule("*.test")
		network.Set(policies.Network{Ask: true, Allow: []policies.Rule{rule}})
		d.questions.releaseAllowed()
		<-over

		for i := range maxOpenQuestions {
			ask(fmt.Sprint("c.test:", i+1))
		}
		notAsked("d.test:1", "too much at once")
		person.Set(false)
		synctest.Wait()
		notAsked("d.test:1", "while away")

		want := []run.Answer{run.AnswerLate, run.AnswerRefused, run.AnswerAllowed}
		want = append(want, slices.Repeat([]run.Answer{run.AnswerUnattended}, maxOpenQuestions)...)
		if !slices.Equal(answers, want) {
			t.Errorf("the answers are %v, want %v", answers, want)
		}
	})
}
