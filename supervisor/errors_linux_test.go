package supervisor_test

import (
	"errors"
	"testing"

	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

func TestARealSupervisorsErrorsHaveCodes(t *testing.T) {
	ctx := t.Context()
	client, err := supervisor.NewClient(supervisor.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	expect := func(what string, got, want error) {
		t.Helper()
		if !errors.Is(got, want) {
			t.Fatalf("%s gave %v, want %v", what, got, want)
		}
	}
	agent := supervisor.Spec{Name: "coded", Substrate: "builtin", Command: []string{"cat"}}
	target := supervisor.Target{Name: agent.Name}

	_, err = client.Spawn(ctx, agent, true)
	expect("the first spawn", err, nil)
	agent.Command = []string{"cat", "-"}
	_, err = client.Spawn(ctx, agent, true)
	expect("a spawn of another command", err, supervisor.ErrInUse)
	_, err = client.Stop(ctx, supervisor.Target{Name: agent.Name, Generation: 2}, 0)
	expect("a stop of another generation", err, supervisor.ErrStale)
	_, err = client.Stop(ctx, target, 0)
	expect("the stop", err, nil)
	expect("a key after the stop", client.Keys(ctx, target, "y"), supervisor.ErrEnded)

	expect("the removal", client.Remove(ctx, target), nil)
	_, err = client.Read(ctx, target)
	expect("a read after the removal", err, supervisor.ErrNotFound)

	wider := supervisor.Plan{Step: supervisor.Start, Wider: make([]policies.Change, 1)}
	_, err = client.Apply(ctx, agent, wider, false)
	expect("a plan that was not accepted", err, supervisor.ErrNeedsConsent)
}
