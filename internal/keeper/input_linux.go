package keeper

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/keeper/delivery"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/keys"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
)

const (
	keysTimeout = 10 * time.Second
	// keyGap keeps a harness from taking keys for a paste, or Escape for Alt.
	keyGap = 40 * time.Millisecond
)

// agent is the keeper as delivery sees it. The queue types nothing until the agent runs.
type agent struct{ k *keeper }

func (a agent) Hold(ctx context.Context) (func(), error)    { return a.k.stdio.Hold(ctx) }
func (a agent) Type(ctx context.Context, text string) error { return a.k.stdio.Type(ctx, text) }
func (a agent) Modes() delivery.Modes                       { return a.k.stdio.Modes() }
func (a agent) Unread() bool                                { return a.k.stdio.Unread() }
func (a agent) Listening() bool                             { return a.k.stdio.Listening() }
func (a agent) Withdraw() string                            { return a.k.stdio.Withdraw() }
func (a agent) Discard()                                    { a.k.stdio.Discard() }
func (a agent) Output(since int64) string                   { return a.k.observer.outputSince(since) }
func (a agent) Stranded()                                   { a.k.observer.left() }
func (a agent) Glance() (delivery.View, <-chan struct{})    { return a.k.observer.glance() }
func (a agent) Submitted()                                  { a.k.observer.took(a.k.inputWait) }

func (a agent) Look(ctx context.Context) (delivery.View, error) {
	sight, err := a.k.link.look(ctx)
	if err == nil {
		a.k.observer.saw(sight)
	}
	v, _ := a.Glance()
	return v, err
}

func (k *keeper) newQueue() *delivery.Queue {
	c := delivery.Config{
		Agent: agent{k}, Profile: k.recipe.Harness, Harness: k.harness, Record: k.recordDelivery, Redact: k.secrets.Redact,
		History: func(each func(run.Event)) error { return runlog.History(k.dir.Agent(), k.created.Generation-1, each) },
	}
	if f := k.journal.Facts(); f.Governed {
		c.Locator = f.Substrate + ":" + f.Pane
	}
	return delivery.NewQueue(c)
}

func (k *keeper) recordDelivery(e run.Event) error {
	if _, sending := e.(run.Sending); sending {
		k.observer.sending()
	}
	return k.journal.Record(e)
}

// inputWait looks at how the agent waits for input. A program that polls never shows that it does.
func (k *keeper) inputWait() inputWait {
	switch {
	case k.recipe.Harness.Input.Polls:
		return alsoReading
	case !k.stdio.Listening():
		return notReading
	case k.stdio.onlyListening():
		return onlyReading
	}
	return alsoReading
}

func (k *keeper) send(ctx context.Context, p api.SendParams) (api.Answer, error) {
	result := k.deliver(ctx, delivery.Request{ID: p.ID, Text: p.Text, Raw: p.Raw, Timeout: p.Timeout})
	return api.Answer{Result: result, Facts: k.journal.Facts()}, nil
}

// deliver sends a prompt for a call of the supervisor's. It is withdrawn if the caller
// gives up, but not if the supervisor dies, since the caller then asks the next one.
func (k *keeper) deliver(call context.Context, r delivery.Request) run.Result {
	wanted, withdraw := context.WithCancel(context.Background())
	defer withdraw()
	follow := func() {
		if errors.Is(context.Cause(call), rpc.ErrCancelled) {
			withdraw()
		}
	}
	follow() // a keeper that was suspended reads the call and its cancellation together
	defer context.AfterFunc(call, follow)()
	return k.queue.Send(wanted, r).Result
}

// keys presses keys whatever the agent's state: it is how a dialog is answered.
func (k *keeper) keys(ctx context.Context, p api.KeysParams) (rpc.None, error) {
	ctx, cancel := context.WithTimeout(ctx, keysTimeout)
	defer cancel()
	select {
	case <-k.running:
	case <-ctx.Done():
		return rpc.None{}, errors.New("the agent is not running yet")
	}
	atDialog := k.observer.awaitDialog(ctx)
	release, err := k.stdio.Hold(ctx)
	if err != nil {
		return rpc.None{}, err
	}
	err = k.press(ctx, p.Keys)
	release()
	if err != nil {
		return rpc.None{}, err
	}
	k.journal.Note(run.Keyed{Keys: len(p.Keys)})
	if atDialog {
		k.observer.awaitAnswer(ctx)
		k.link.update()
	}
	return rpc.None{}, nil
}

func (k *keeper) press(ctx context.Context, names []string) error {
	_, application := k.observer.modes()
	var encoded []string
	for _, name := range names {
		key, err := keys.Encode(name, application)
		if err != nil {
			return err
		}
		encoded = append(encoded, key)
	}
	for i, key := range encoded {
		if i > 0 {
			wait.Sleep(ctx, keyGap)
		}
		if k.stdio.Type(ctx, key) != nil {
			return errBusyInput
		}
		k.observer.typed([]byte(key))
	}
	return nil
}

// typeQuit interrupts a harness that is working, or types its quit command into
// its empty box, and then reports true. It never types into anything else.
func (k *keeper) typeQuit(ctx context.Context, state lifecycle.State) bool {
	input := k.recipe.Harness.Input
	if k.observer.blind || input.Quit == "" {
		return false
	}
	release, err := k.stdio.Hold(ctx)
	if err != nil {
		return false
	}
	defer release()
	if state == lifecycle.Working {
		_ = k.press(ctx, input.Interrupt)
	}
	shows := func(want string) bool {
		v, err := agent{k}.Look(ctx)
		draft, found := k.harness.Draft(v.Screen)
		return err == nil && found && draft == want
	}
	keys, err := delivery.Encode(input.Quit, k.stdio.Modes())
	if err != nil || state != lifecycle.Idle || !shows("") || k.stdio.Type(ctx, keys) != nil {
		return false
	}
	for pause := time.Duration(input.EnterGapMS) * time.Millisecond; wait.Sleep(ctx, pause); pause = 50 * time.Millisecond {
		if shows(input.Quit) {
			return k.stdio.Type(ctx, "\r") == nil
		}
	}
	return false
}
