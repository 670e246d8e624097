package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

const (
	backlogTools = `manage.tools = ['status', 'send', 'wait', 'stop', 'spawn', 'queue_add', 'queue_list', 'queue_wait', ` +
		`'result', 'diff', 'undo', 'discard'%s]` + "\n"
	// obeyLines is an agent that runs each prompt as a shell command.
	obeyLines = `while read -r line; do sh -c "$line"; echo did it; done`
)

// obedientItem is the arguments of queue_add for such an agent.
func obedientItem(name, prompt, more string) string {
	return fmt.Sprintf(`{"name": %q, "prompt": %q, "command": ["sh", "-c", %q]%s}`, name, prompt, obeyLines, more)
}

func TestTheOperatorsToolsWorkThroughABacklog(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backlogRepo()
	c := w.operatorMCP()
	w.belay("queue", "pause")
	c.call("queue_add", obedientItem("cart", "echo one > cart", `, "check": "test -e cart"`), `"state":"queued"`)
	c.call("queue_wait", `{"timeout": "50ms"}`, `"timed_out":true`, `"paused":"operator"`)
	c.call("wait", `{"name": "cart", "timeout": "50ms"}`, `"timed_out":true`, `"state":"queued"`)
	w.belay("queue", "resume")
	c.call("queue_wait", `{}`, `"outcome":"done"`)
	c.call("result", `{"name": "cart"}`, `"passed":true`)
	c.call("diff", `{"name": "cart"}`, "+one")
	c.refused("land", `{"name": "cart", "check": "echo not yet; false"}`, "check_failed", "not yet")
	c.call("land", `{"name": "cart", "timeout": "1ms"}`, "still under way")
	c.call("land", `{"name": "cart"}`, `"outcome":"landed"`)
	c.call("discard", `{"name": "cart"}`, `"commits":0`)
	c.refused("queue_list", `{"names": ["cart"]}`, "no item")
	if w.file("cart") != "one\n" {
		t.Error("the work has not landed")
	}
}

func TestAManagerWorksThroughItsOwnBacklog(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backlogRepo()
	w.sh(`echo "sandbox.env = ['SECRET']" > wide.toml; git add wide.toml; git commit -qm policy`)
	w.belay("queue", "add", "theirs", "--", "touch", "theirs")
	pm := w.agentMCP("pm", fmt.Sprintf(backlogTools, ", 'land'")+"land.within_write_scope = true",
		"--clone", "--check", "test ! -e bad", "--write-scope", "src")

	pm.refused("queue_add", obedientItem("x", "true", `, "check": "true"`), "the operator requires")
	pm.refused("queue_add", obedientItem("x", "true", `, "setup": "rm bad"`), "the operator requires")
	pm.refused("queue_add", obedientItem("x", "true", `, "needs": ["theirs"]`), "you have no item")
	pm.refused("queue_add", obedientItem("theirs", "true", ""), "taken")
	pm.refused("queue_add", obedientItem("x", "true", `, "policy": "wide.toml"`), "wider than your own")
	pm.call("queue_add", obedientItem("good", "mkdir src; echo one > src/a", ""))
	pm.call("queue_add", `{"name": "bad", "prompt": "go", "command": ["sh", "-c", "touch bad; exec cat"]}`)
	pm.call("queue_add", `{"name": "stray", "command": ["touch", "stray"]}`)
	pm.call("queue_add", `{"name": "held", "command": ["true"], "needs": ["bad"]}`)
	if all := pm.call("queue_wait", `{"timeout": "2m"}`, `"done":2,"failed":1`, `"held":1`); strings.Contains(all, "theirs") {
		t.Errorf("the manager sees %s", all)
	}
	for _, tool := range []string{"result", "diff", "undo", "land", "discard"} {
		pm.refused(tool, `{"name": "theirs"}`, "reports to you")
	}
	pm.call("result", `{"name": "bad"}`, `"command":"test ! -e bad"`, `"passed":false`)
	pm.refused("land", `{"name": "stray"}`, "outside its write scope")
	for _, option := range []string{`"check": "true"`, `"accept": true`, `"onto": "other"`} {
		pm.refused("land", `{"name": "bad", `+option+`}`, "only the operator")
	}

	pm.call("send", `{"name": "good", "text": "echo two >> src/a"}`)
	pm.call("queue_wait", `{"names": ["good"]}`, `"generation":2`, `"outcome":"done"`)
	pm.call("diff", `{"name": "good"}`, "+one\n+two")
	pm.call("undo", `{"name": "good"}`, `"path":"src/a"`)
	pm.call("land", `{"name": "good"}`, `"outcome":"landed"`, `"command":"test ! -e bad"`)
	pm.call("status", `{"name": "held"}`, `"state":"queued"`)
	pm.call("discard", `{"name": "held"}`)
	pm.call("discard", `{"name": "stray"}`, "belay/stray")
	if got := w.sh("git ls-files; cat src/a; git log -1 --format=%cn"); got != "README\nsrc/a\nwide.toml\none\nOp\n" {
		t.Errorf("the branch has %q", got)
	}
	w.belay("verify", "--commits", "HEAD~..HEAD", "--require-check")

	w.sh("touch bad; git add bad; git commit -qm bad")
	pm.call("spawn", `{"name": "own", "clone": true, "command": ["sh", "-c", "echo own > src/b; echo made; exec cat"]}`)
	pm.call("wait", `{"name": "own", "match": "made"}`)
	pm.call("send", `{"name": "own", "text": "go"}`)
	w.try("wait", "own")
	pm.refused("land", `{"name": "own", "hand_back": true}`, "check_failed", "own has been told")
}

func TestAManagersItemsSpendItsBudget(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backlogRepo()
	_, key := w.pricedModel() // a call uses 134 tokens
	pm := w.agentMCP("pm", fmt.Sprintf(backlogTools, "")+"budget.tokens = 200\nsandbox.env = ['ANTHROPIC_API_KEY']", key...)
	spender := func(name, then string) string {
		return fmt.Sprintf(`{"name": %q, "command": ["sh", "-c", %q]}`, name, callModel+"\nmodel; "+then)
	}
	pm.call("queue_add", spender("first", "touch made"))
	pm.call("queue_wait", `{}`, `"outcome":"done"`)
	pm.call("diff", `{"name": "first"}`, "made")
	pm.refused("land", `{"name": "first"}`)
	pm.call("discard", `{"name": "first"}`)
	pm.call("queue_add", `{"name": "reader", "policy": "read-only", "command": ["sh", "-c", "cat README && ! touch x"]}`)
	pm.call("queue_wait", `{}`, `"outcome":"done"`)
	pm.call("discard", `{"name": "reader"}`)

	w.belay("queue", "pause")
	w.belay("queue", "limit", "1")
	pm.call("queue_add", spender("second", "exec sleep 600"))
	pm.call("queue_add", spender("third", "true"))
	w.belay("queue", "resume")
	w.wantQueue(w.awaitQueue(1), "second=interrupted third=failed")
	for _, st := range []supervisor.Status{w.waitFor("pm", "ended"), w.status("second"), w.status("third")} {
		w.contains(st.Error, "268 tokens of 200")
	}
	if w.has("made") {
		t.Error("an item wrote in the manager's directory")
	}
}

func TestTheRealClaudeManagesABacklog(t *testing.T) {
	t.Parallel()
	withCLI(t, claude, "manager", func(w *world) {
		w.backlogRepo()
		w.write("project/dev.toml", "command = ['claude']\nprompt = 'Fix the cart [run touch cart]'\n")
		w.sh("git add dev.toml; git commit -qm recipe")
		w.spawn("pm", w.on("builtin"), w.policy(fmt.Sprintf(backlogTools, ", 'land'")),
			[]string{"--clone", "--check", "test ! -e bad", "--", "claude"}, slices.Concat(claude.args, []string{"mcp__belay"}))
		tell := func(tool, args string) {
			w.belay("send", "pm", "--wait", fmt.Sprintf("Do [tool mcp__belay__%s %s]", tool, args))
		}
		w.eventually("claude to queue an item", func() bool { // it takes prompts before its servers have answered
			tell("queue_add", `{"name": "dev", "recipe": "dev.toml"}`)
			return w.overview().Queue != nil
		})
		w.wantQueue(w.awaitQueue(0), "dev=done")
		tell("land", `{"name": "dev"}`)
		if st := w.status("dev"); st.Landed == nil || st.Manager != "pm" || st.Outcome != run.Done || !w.has("cart") {
			w.Errorf("the item is %+v\n%s", st, w.belay("read", "pm"))
		}
	})
}
