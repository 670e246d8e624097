package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/agent/tool"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/testing/testenv"
)

// mcpClient is the SDK's own client.
type mcpClient struct {
	*world
	session *mcp.ClientSession
}

func (w *world) connectMCP(transport mcp.Transport) mcpClient {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(context.Background(), transport, nil)
	w.must(err)
	w.Cleanup(func() { _ = session.Close() })
	return mcpClient{w, session}
}

func (w *world) operatorMCP() mcpClient {
	return w.connectMCP(&mcp.CommandTransport{Command: w.command("mcp")})
}

// agentMCP starts an agent that serves its tools on a port of the test's.
func (w *world) agentMCP(name, policy string, flags ...string) mcpClient {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	defer l.Close()
	file := w.write(name+".toml", fmt.Sprintf("network.allow = [%q]\n%s", l.Addr(), policy))
	serve := fmt.Sprintf("echo up; exec belay mcp <>/dev/tcp/%s >&0", strings.Replace(l.Addr().String(), ":", "/", 1))
	w.spawn(name, w.on("builtin"), flags, []string{"--policy", file, "--", "bash", "-c", serve})
	conn, err := l.Accept()
	w.must(err)
	return w.connectMCP(&mcp.IOTransport{Reader: conn, Writer: conn})
}

// tools returns the JSON of each one's schema.
func (c mcpClient) tools() map[string]string {
	all := map[string]string{}
	for t, err := range c.session.Tools(context.Background(), nil) {
		c.must(err)
		schema, _ := json.Marshal(t.InputSchema)
		all[t.Name] = string(schema)
	}
	return all
}

func (c mcpClient) attempt(name, args string) (text string, ok bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*testenv.Patience)
	defer cancel()
	r, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(args)})
	if err != nil {
		return err.Error(), false
	}
	return r.Content[0].(*mcp.TextContent).Text, !r.IsError
}

func (c mcpClient) call(name, args string, says ...string) string {
	c.Helper()
	text, ok := c.attempt(name, args)
	if !ok {
		c.Fatalf("%s %s: %s", name, args, text)
	}
	c.contains(text, says...)
	return text
}

func (c mcpClient) refused(name, args string, says ...string) {
	c.Helper()
	text, ok := c.attempt(name, args)
	if c.contains(text, says...); ok {
		c.Errorf("%s %s was not refused: %s", name, args, text)
	}
}

func TestTheOperatorsTools(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.operatorMCP()
	c.call("spawn", `{"name": "a", "command": ["cat"]}`, `"name":"a"`)
	c.call("send", `{"name": "a", "text": "one; $(two)"}`, `"verdict":"submitted"`)
	c.call("wait", `{"name": "a"}`, `"outcome":"done"`, `"answer":"one; $(two)"`)
	c.call("wait", `{"name": "a", "match": "two"}`, `"generation":1`)
	c.call("wait", `{"name": "a", "until": ["ended"], "timeout": "50ms"}`, `"timed_out":true`)
	c.call("read", `{"name": "a"}`, "one; $(two)\none; $(two)")
	c.call("status", `{}`, `"name":"a"`)
	c.call("stop", `{"name": "a"}`, `"end_reason":"stopped"`)
	c.call("receipts", `{"name": "a"}`, `"boot":{`, `"closing":{`, `"signature"`)
	c.refused("receipts", `{"name": "b"}`, "no such run")
	c.refused("read", `{"name": "b"}`, "no agent")
	c.refused("wait", `{"name": "a", "until": ["asleep"]}`, "asleep")
	c.refused("spawn", `{"name": "b", "command": ["sh", "-c", "echo oh no; exit 3"]}`, "oh no")
}

func TestAnAgentsTools(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.must(os.CopyFS(w.dir, os.DirFS("../../../examples/ground")))
	a, b := w.agentMCP("a", ""), w.agentMCP("b", "")
	if a.tools()["spawn"] != "" {
		t.Error("an agent with no grant is offered spawn")
	}
	a.refused("stop", `{"name": "b"}`)
	a.call("hub_message", `{"room": "general", "body": "--help is only text"}`)
	b.call("hub_read", `{"room": "general"}`, "--help is only text")
	a.call("memory_remember", `{"text": "the cart uses cents", "kind": "decision"}`)
	a.call("memory_recall", `{"query": "cart"}`, "uses cents")
	if text := b.call("memory_recall", `{"query": "cart", "scopes": ["all"]}`); strings.Contains(text, "cents") {
		t.Errorf("b recalled %s", text)
	}
	a.call("ground", `{"domain": "retries", "query": "timeout"}`, `"confidence"`, `"not_covered"`)
	a.call("lock_acquire", `{"resource": "db"}`)
	b.refused("lock_acquire", `{"resource": "db"}`, "held by a")
}

func TestAManagerCommandsOnlyItsReports(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("other", w.on("builtin"), script("exec cat"))
	pm := w.agentMCP("pm", "manage.tools = ['status', 'send', 'read', 'wait', 'spawn', 'receipts']\nlimits.wall = '1h'")
	pm.call("spawn", `{"name": "dev", "command": ["sh", "-c", "touch x || echo read only; exec cat"], "policy": "read-only"}`)
	pm.call("send", `{"name": "dev", "text": "hello"}`, "submitted")
	pm.call("read", `{"name": "dev"}`, "read only", "hello")
	pm.call("receipts", `{"name": "dev"}`, `"reports_to":"A/PM"`)
	if all := pm.call("status", `{}`, `"dev"`); strings.Contains(all, "other") {
		t.Errorf("the manager sees %s", all)
	}
	for _, name := range []string{"other", "pm", "nobody"} {
		pm.refused("read", fmt.Sprintf(`{"name": %q}`, name), "reports to you")
	}
	pm.refused("stop", `{"name": "dev"}`)
	w.belay("memory", "remember", "For qa only", "--agent", "qa")
	for _, name := range []string{"other", "qa"} {
		pm.refused("spawn", fmt.Sprintf(`{"name": %q, "command": ["cat"]}`, name), "taken")
	}
	pm.refused("spawn", `{"name": "dies", "command": ["sh", "-c", "exit 3"]}`, "exit code 3")
	pm.refused("spawn", `{"name": "x", "command": ["cat"], "dir": "/usr"}`, "own directory")
	for _, policy := range []string{"network.allow = ['example.org']", "limits.wall = '2h'", "sandbox.level = 'none'", "sandbox.read = ['..']", "sandbox.env = ['SECRET']", "manage.tools = ['spawn']"} {
		w.write("project/wide.toml", orDefaults(policy))
		pm.refused("spawn", `{"name": "x", "command": ["cat"], "policy": "wide.toml"}`, "wider than your own", policy[:strings.Index(policy, " ")])
	}

	w.signal(w.status("pm").PID, syscall.SIGKILL)
	if st := w.waitFor("dev", "ended"); st.EndReason != lifecycle.Stopped || st.Manager != "pm" {
		t.Errorf("its report ended as %+v", st)
	}
}

const greeter = `description = "Greets"
command = ["printf", "%s %s\n", "{who}", "{times}"]
args.who = {type = "string"}
args.times = {type = "int", default = 1}
`

func TestARecipeAsATool(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	file := w.write("project/skills/shop/recipes/greet.toml", greeter)
	c := w.operatorMCP()
	w.contains(w.belay("tool", "add", "greet", "--from", "shop/greet", "--default", "times=3"), "schema", "saved", "callable")
	w.contains(c.tools()["greet"], `"required":["who"]`, `"default":3`, `"type":"integer"`)
	greet := func(args, want string) {
		t.Helper()
		name := decode[struct{ Name string }](w, c.call("greet", args)).Name
		w.waitFor(name, "ended")
		w.contains(w.belay("read", name), want)
	}
	greet(`{"who": "a; b"}`, "a; b 3")
	c.refused("greet", `{"who": "a", "times": "often"}`, "times")
	c.refused("greet", `{"who": "a", "run_id": "x"}`, "run_id")

	w.fails(w.try("tool", "add", "greet", "--from", "shop/none"), 1, "no tool was added or changed")
	w.fails(w.try("tool", "add", "greet", "--from", "shop/greet", "--default", "times=often"), 1, "no tool was added or changed")
	w.fails(w.try("tool", "add", "spawn", "--from", "shop/greet"), 1, "belay's own")
	w.must(os.WriteFile(file, []byte(strings.Replace(greeter, "%s %s", "edited %s %s", 1)), 0o644))
	greet(`{"who": "c"}`, "edited c 3")

	w.must(os.WriteFile(filepath.Join(filepath.Dir(file), "wide.toml"), []byte("network.allow = ['example.org']"), 0o644))
	w.must(os.WriteFile(file, []byte("policy = 'wide.toml'\n"+greeter), 0o644))
	c.refused("greet", `{"who": "d"}`, "wider")
	if all := decode[[]tool.Report](w, w.belay("tool", "list", "--json")); len(all) != 1 || all[0].Callable {
		t.Errorf("the tools are %+v", all)
	}
	if w.belay("tool", "rm", "greet"); c.tools()["greet"] != "" {
		t.Error("the tool is still listed")
	}
}

func TestTheRealClaudeCallsBelaysTools(t *testing.T) {
	t.Parallel()
	withCLI(t, claude, "mcp", func(w *world) {
		w.spawn("dev", w.on("builtin"), []string{"--", "claude"}, slices.Concat(claude.args, []string{"mcp__belay"}))
		w.eventually("claude to store a memory", func() bool { // it takes prompts before its servers have answered
			w.waitFor("dev", "idle")
			w.belay("send", "dev", `Note [tool mcp__belay__memory_remember {"text": "told over MCP", "key": "k"}]`)
			w.waitFor("dev", "idle")
			return strings.Contains(w.belay("memory", "list", "--agent", "dev"), "told over MCP")
		})
	})
}
