// Client is a program written against the released Go API. It calls a supervisor in every way that crosses the control
// socket or ssh, and fails if an answer is wrong. It is compiled against the release and against today's source.
//
//	client HOST DIR
//
// DIR is a repository on the host, with the fake agent and greet.sh in it.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

func check(err error) {
	if err != nil {
		log.Output(2, err.Error())
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Output(2, err.Error())
		os.Exit(1)
	}
	return value
}

func expect(ok bool, got any) {
	if !ok {
		log.Output(2, fmt.Sprintf("unexpected: %+v", got))
		os.Exit(1)
	}
}

func main() {
	log.SetFlags(log.Lshortfile)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	c := must(supervisor.NewClient(supervisor.Options{Host: os.Args[1], Batch: true}))
	spec := fullSpec(os.Args[2])
	check(c.AwaitSupervisor(ctx))
	start(ctx, c, spec)
	talk(ctx, c)
	observe(ctx, c)
	share(ctx, c)
	end(ctx, c)
	inTeam(ctx, c, spec)
	must(c.Shutdown(ctx, time.Second))
	check(c.Close())
}

var (
	dev  = supervisor.Target{Name: "dev"}
	idle = supervisor.Condition{Target: dev, Until: []supervisor.State{"idle"}}
)

func fullSpec(dir string) supervisor.Spec {
	s := supervisor.Spec{
		Name: "dev", Dir: dir, Substrate: "builtin", Harness: "fake",
		Command:   []string{"sh", "greet.sh"},
		Rules:     new(policies.Policy),
		Env:       []string{"GREETING=hello"},
		Prompt:    "first",
		Restart:   "on-failure",
		Timeout:   time.Hour,
		Artifacts: []string{"greeting"},
		Waivers:   map[string]string{"auth": "it has no login"},
	}
	*s.Rules = policies.Default()
	check(json.Unmarshal([]byte(`["api.example.org"]`), &s.Rules.Network.Allow))
	s.Seat.Role, s.Seat.ReportsTo, s.Seat.Task = "B/DEV-1", "operator", "T-1"
	s.Seat.WriteScope, s.Seat.MayImplement = []string{"src"}, true
	// The type of an action has no public name.
	check(json.Unmarshal([]byte(`{"review": {"prompt": "Review {input}."}}`), &s.Actions))
	return s
}

func start(ctx context.Context, c *supervisor.Client, spec supervisor.Spec) {
	checks := must(c.Ready(ctx, spec))
	expect(len(checks) > 0, checks)
	st := must(c.Spawn(ctx, spec, false))
	expect(st.Name == "dev" && st.Role == "B/DEV-1" && st.Substrate == "builtin" && st.Dir == spec.Dir, st)
	must(c.Wait(ctx, idle))
	_, err := c.Spawn(ctx, spec, true)
	expect(err != nil && strings.Contains(err.Error(), "dev"), err)
}

func talk(ctx context.Context, c *supervisor.Client) {
	prompt := supervisor.Prompt{Target: dev, ID: "one", Text: "!seven.", Raw: true, Timeout: time.Minute}
	sent := must(c.Send(ctx, prompt))
	expect(sent.ID == "one" && (sent.Verdict == "acknowledged" || sent.Verdict == "submitted"), sent)
	must(c.Wait(ctx, supervisor.Condition{Target: dev, Match: "took 7 bytes"}))
	must(c.Control(ctx, supervisor.Action{Target: dev, Action: "review", Input: "the cart", Timeout: time.Minute}))
	must(c.Wait(ctx, supervisor.Condition{Target: dev, Match: "took 16 bytes"}))
	must(c.Wait(ctx, idle))
	check(c.Keys(ctx, dev, "x"))
	must(c.Wait(ctx, supervisor.Condition{Target: dev, Match: "box> x"}))
	check(c.Keys(ctx, dev, "C-u"))
	screen := must(c.Read(ctx, supervisor.Target{Name: "dev", Generation: 1}))
	expect(strings.Contains(screen.Text(), "took 16 bytes"), screen)
}

func observe(ctx context.Context, c *supervisor.Client) {
	overview := must(c.Status(ctx, dev))
	expect(len(overview.Agents) == 1 && overview.Agents[0].PID > 0, overview)
	why := must(c.Explain(ctx, dev))
	expect(why.Source != "", why)
	usage := must(c.Usage(ctx))
	expect(len(usage) > 0, usage)
	must(c.Refusals(ctx, dev))
	must(c.Review(ctx, dev, "any"))

	watch := supervisor.Watch{Scope: []string{"src"}, Scoped: true, Audit: time.Hour}
	first := must(c.Wake(ctx, dev, watch, nil))
	second := must(c.Wake(ctx, dev, watch, &first))
	expect(second.Substrate == "builtin", second)

	in := must(c.Inspect(ctx, "dev", 1, 2))
	expect(len(in.Trace.Records) == 2 && in.Recipe.Name == "dev", in)
	expect(len(in.Recipe.Policy.Network.Allow) == 1, in.Recipe.Policy)

	for overview, err := range c.Changes(ctx) {
		expect(err == nil && len(overview.Agents) > 0, err)
		break
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	shown := ""
	err := c.Screens(watching, dev, func(s adapters.Screen) {
		shown = s.Text()
		stop()
	})
	expect(strings.Contains(shown, "took"), err)
}

func share(ctx context.Context, c *supervisor.Client) {
	held := must(c.Lock(ctx, supervisor.LockRequest{Op: "acquire", Resource: "db", TTL: time.Minute}))
	expect(len(held.Leases) == 1, held)
	must(c.Memory(ctx, "remember", json.RawMessage(`{"text": "the port is 80", "scope": "global"}`)))
	listed := must(c.Memory(ctx, "list", json.RawMessage(`{"scopes": ["global"]}`)))
	expect(strings.Contains(string(listed), "the port is 80"), string(listed))
}

func end(ctx context.Context, c *supervisor.Client) {
	st := must(c.Restart(ctx, dev, supervisor.Restarting{Grace: time.Second, Accept: "any"}))
	expect(st.Generation == 2, st)
	st = must(c.Stop(ctx, supervisor.Target{Name: "dev", Generation: 2}, time.Second))
	expect(st.State == "ended" && st.EndReason == "stopped", st)

	evidence := must(c.Evidence(ctx, supervisor.RunQuery{Names: []string{"dev"}, Generation: 1}))
	expect(len(evidence) == 1 && evidence[0].Closing != nil && len(evidence[0].Closing.Artifacts) == 1, evidence)
	ends := 0
	check(c.Events(ctx, supervisor.EventQuery{Names: []string{"dev"}}, func(e supervisor.Event) error {
		if e.Kind == "ended" {
			ends++
		}
		return nil
	}))
	expect(ends == 2, ends)
	check(c.Remove(ctx, dev))
}

func inTeam(ctx context.Context, c *supervisor.Client, spec supervisor.Spec) {
	spec.Name, spec.Branch, spec.Origin.Team = "member", "belay/member", spec.Dir+"/belay.toml"
	spec.Command, spec.Harness, spec.Prompt, spec.Actions = []string{"cat"}, "", "", nil
	plan := must(c.Plan(ctx, spec, must(c.Survey(ctx))))
	expect(plan.Step == supervisor.Start, plan)
	check(c.AddWorktree(ctx, spec))
	st := must(c.Apply(ctx, spec, plan, false))
	expect(st.Team == spec.Origin.Team && strings.HasSuffix(st.Dir, "/member"), st)
	plan = must(c.Plan(ctx, spec, must(c.Survey(ctx))))
	expect(plan.Step == supervisor.Keep && plan.Generation == 1, plan)

	member := supervisor.Target{Name: "member"}
	must(c.Abort(ctx, member, 0, "the test is over"))
	path, kept, err := c.RemoveWorktree(ctx, member)
	expect(err == nil && path == st.Dir && kept == "", []any{path, kept, err})
}
