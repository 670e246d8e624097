package keeper

import (
	"context"
	"crypto/subtle"
	"net/http"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/keeper/door"
	"github.com/belay/belay/internal/keeper/prompt"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// This file routes the calls of the supervisor and of the agent to the parts that answer them.

const keysTimeout = 10 * time.Second

// serveSupervisor keeps the link up until ctx is done, and ends a run that no supervisor could ever find.
func (k *keeper) serveSupervisor(ctx context.Context) {
	if err := k.link.Run(ctx, k.supervisorHandlers(), k.observer); err != nil {
		k.stop.order(stopOrder{reason: lifecycle.Stopped, why: err.Error()})
	}
}

func (k *keeper) supervisorHandlers() rpc.Handlers {
	actions := &prompt.Actions{
		Agent:        k.recipe.Name,
		Declared:     k.recipe.Actions,
		Queue:        k.queue,
		Record:       k.journal.RecordOrLog,
		AwaitRunning: k.awaitRunning,
		Expand:       k.expand,
		Signal:       func(sig syscall.Signal) { k.box.Signal(sig) },
		Press:        k.press,
	}
	h := rpc.Handlers{}
	api.KeeperSend.Handle(h, func(ctx context.Context, p api.SendParams) (api.Answer, error) {
		result := k.queue.SendForCall(ctx, prompt.Request{ID: p.ID, Text: p.Text, Raw: p.Raw, Timeout: p.Timeout})
		return api.Answer{Result: result, Facts: k.journal.Facts()}, nil
	})
	api.KeeperWithdraw.Handle(h, func(_ context.Context, id string) (rpc.None, error) {
		k.queue.Withdraw(id)
		return rpc.None{}, nil
	})
	api.KeeperKeys.Handle(h, func(ctx context.Context, p api.KeysParams) (rpc.None, error) {
		return rpc.None{}, k.press(ctx, p.Keys)
	})
	api.KeeperUndo.Handle(h, k.undo)
	api.KeeperControl.Handle(h, actions.Do)
	api.KeeperStop.Handle(h, func(_ context.Context, p api.StopParams) (rpc.None, error) {
		order := stopOrder{reason: lifecycle.Stopped, why: p.Why, grace: p.Grace}
		if p.Killed {
			order.reason = lifecycle.Killed
		}
		k.stop.order(order)
		return rpc.None{}, nil
	})
	api.KeeperExplain.Handle(h, func(context.Context, rpc.None) (api.Explanation, error) {
		return k.observer.Explain(), nil
	})
	api.KeeperReview.Handle(h, func(_ context.Context, accept spec.Acceptance) (run.Facts, error) {
		err := k.rules.Review(accept)
		return k.journal.Facts(), err
	})
	api.KeeperAllow.Handle(h, func(_ context.Context, p api.AllowParams) (run.Facts, error) {
		err := k.rules.Allow(p)
		return k.journal.Facts(), err
	})
	api.KeeperDecline.Handle(h, func(ctx context.Context, rule policies.Rule) (run.Facts, error) {
		if err := k.awaitRunning(ctx); err != nil {
			return run.Facts{}, err
		}
		k.door.Decline(rule.String())
		return k.journal.Facts(), nil
	})
	api.KeeperQA.Handle(h, func(_ context.Context, verdict run.QAVerdict) (run.Mark, error) {
		err := k.journal.Record(verdict)
		return k.journal.Mark(), err
	})
	api.KeeperScreen.Handle(h, func(_ context.Context, s api.ScreenUpdate) (rpc.None, error) {
		k.observer.Saw(s)
		return rpc.None{}, nil
	})
	return h
}

// press presses keys whatever the agent's state: it is how a dialog is answered.
func (k *keeper) press(ctx context.Context, keys []string) error {
	ctx, cancel := context.WithTimeout(ctx, keysTimeout)
	defer cancel()
	if err := k.awaitRunning(ctx); err != nil {
		return err
	}
	atDialog := k.observer.AwaitDialog(ctx)
	if err := k.driver.Press(ctx, keys); err != nil {
		return err
	}
	k.journal.RecordOrLog(run.KeysSent{Keys: len(keys)})
	if atDialog {
		k.observer.AwaitAnswer(ctx)
		k.link.Update()
	}
	return nil
}

func (k *keeper) agentHandlers() door.Handlers {
	return door.Handlers{
		Hook:   k.hooked,
		Uptake: k.confirmBriefing,
		Why:    k.serveWhy,
		Hub: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			over := k.observer.Calling()
			defer over()
			k.hubProxy.ServeHTTP(w, r)
		}),
	}
}

// confirmBriefing reports whether the nonce is that of the boot prompt, and records the first time that it is.
func (k *keeper) confirmBriefing(nonce []byte) bool {
	if subtle.ConstantTimeCompare(nonce, []byte(k.nonce)) != 1 {
		return false
	}
	if k.journal.Facts().Uptake == run.Unproven {
		k.journal.RecordOrLog(run.BriefingConfirmed{})
	}
	return true
}
