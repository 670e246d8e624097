package demo

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

func (d *demo) task(ctx context.Context) error {
	d.step("qa gives dev a task through the hub. Each is woken by its inbox, and neither holds a token.")
	asked := time.Now()
	if err := d.send(ctx, "qa", "ask dev to count its notes"); err != nil {
		return err
	}
	answered := supervisor.Condition{
		Target: supervisor.Target{Name: "qa"},
		Match:  `\* woken by dev: the task is completed`,
	}
	if _, err := d.client.Wait(ctx, answered); err != nil {
		return fmt.Errorf("the task did not come back: %w", err)
	}
	took := time.Since(asked)
	for _, name := range []string{"qa", "dev"} {
		lines, err := d.idleScreen(ctx, name)
		if err != nil {
			return err
		}
		for _, line := range lines {
			if said, ok := strings.CutPrefix(line, "* "); ok {
				d.say("   %-3s | %s", name, said)
			}
		}
	}
	d.say("   there and back in %.2f s", took.Seconds())
	return nil
}

func (d *demo) send(ctx context.Context, name, text string) error {
	result, err := d.client.Send(ctx, supervisor.Prompt{Target: supervisor.Target{Name: name}, Text: text})
	if err != nil {
		return err
	}
	if !result.Verdict.OK() {
		return fmt.Errorf("the prompt was %s: %s", result.Verdict, result.Reason)
	}
	d.say("   to %s, %q: %s", name, text, result.Verdict)
	return nil
}

func (d *demo) idleScreen(ctx context.Context, name string) ([]string, error) {
	agent := supervisor.Target{Name: name}
	idle := supervisor.Condition{Target: agent, Until: []supervisor.State{lifecycle.Idle}}
	if _, err := d.client.Wait(ctx, idle); err != nil {
		return nil, err
	}
	screen, err := d.client.Read(ctx, agent)
	return screen.Lines, err
}
