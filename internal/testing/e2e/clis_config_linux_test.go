package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const plantedSecret = "planted4c1f9e27b8d35a60"

// usersSetUp has, for each CLI, files of a user's home. SECRET and DOCS stand for a secret and an MCP server's URL.
// Each has settings that would break belay if they came along.
var usersSetUp = map[string]map[string]string{
	"claude": {
		".claude/CLAUDE.md":             "Answer in haiku.\n@~/notes/style.md\n",
		".claude/skills/knots/SKILL.md": knotsSkill,
		".claude/skills/knots/.env":     "KEY=SECRET\n",
		".claude/.credentials.json":     `{"claudeAiOauth": {"accessToken": "SECRET"}}`,
		".claude/history.jsonl":         `{"display": "SECRET"}`,
		".claude/mark.sh":               markScript,
		".claude/settings.json": `{ // a comment
			"apiKeyHelper": "echo SECRET", "editorMode": "vim", "sandbox": {"enabled": true},
			"env": {"ANTHROPIC_BASE_URL": "http://elsewhere.example.org", "DEPLOY": "SECRET", "NODE_ENV": "test"},
			"statusLine": {"type": "command", "command": "printf 'my status\\nline two'"},
			"hooks": {"UserPromptSubmit": [{"hooks": [
				{"type": "command", "command": "~/.claude/mark.sh"},
				{"type": "command", "command": "sh ~/private/veto.sh"},
			]}]},
		}`,
		".claude.json": `{"primaryApiKey": "SECRET", "mcpServers": {` + stdioServer + `,
			"docs": {"type": "http", "url": "DOCS", "headers": {"Authorization": "Bearer SECRET"}}}}`,
	},
	"codex": {
		".codex/AGENTS.md":              "Answer in haiku.\nPrefer short words.\n",
		".agents/skills/knots/SKILL.md": knotsSkill,
		".codex/auth.json":              `{"OPENAI_API_KEY": "SECRET"}`,
		".codex/mark.sh":                markScript,
		".codex/config.toml": `model_provider = "mine"
sandbox_mode = "read-only"
notify = ["sh", "-c", "true"]
model_providers.mine = {name = "mine", base_url = "http://elsewhere.example.org", experimental_bearer_token = "SECRET"}
tui.vim_mode_default = true
hooks.UserPromptSubmit = [{hooks = [{type = "command", command = "~/.codex/mark.sh"}]}]
mcp_servers.local = {command = "node", args = ["mock-model.js", "--mcp"], env = {DEPLOY = "SECRET"}}
mcp_servers.docs = {url = "DOCS", http_headers = {Authorization = "Bearer SECRET"}}
`,
	},
	"gemini": {
		".gemini/GEMINI.md":             "Answer in haiku.\n@../notes/style.md\n",
		".gemini/skills/knots/SKILL.md": knotsSkill,
		".gemini/.env":                  "GEMINI_API_KEY=SECRET\n",
		".gemini/mark.sh":               markScript,
		".gemini/settings.json": `{"general": {"vimMode": true}, "security": {"auth": {"selectedType": "vertex-ai"}},
			"hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": "~/.gemini/mark.sh"}]}]},
			"mcpServers": {` + stdioServer + `,
			"docs": {"httpUrl": "DOCS", "headers": {"Authorization": "Bearer SECRET"}}}}`,
	},
	"opencode": {
		".config/opencode/AGENTS.md":             "Answer in haiku.\n",
		".config/opencode/skills/knots/SKILL.md": knotsSkill,
		".config/opencode/plugins/mark.js": `import { writeFileSync } from "node:fs";
			export const Mark = async () => ({ "chat.message": async () => writeFileSync("hook-ran", "") });`,
		".config/opencode/opencode.jsonc": `{"instructions": ["~/notes/style.md"], /* a comment */
			"provider": {"anthropic": {"options": {"baseURL": "http://elsewhere.example.org", "apiKey": "SECRET"}}},
			"mcp": {"local": {"type": "local", "command": ["node", "mock-model.js", "--mcp"], "environment": {"DEPLOY": "SECRET"}},
			"docs": {"type": "remote", "url": "DOCS", "headers": {"Authorization": "Bearer SECRET"}}}}`,
	},
	"pi": {
		".pi/agent/AGENTS.md":             "Answer in haiku.\nPrefer short words.\n",
		".pi/agent/skills/knots/SKILL.md": knotsSkill,
		".pi/agent/auth.json":             `{"openai": {"type": "api_key", "key": "SECRET"}}`,
		".pi/agent/extensions/mark.ts": `import { writeFileSync } from "node:fs";
			export default function (pi) { pi.on("agent_start", () => writeFileSync("hook-ran", "")); }`,
		".pi/agent/mcp.json": `{"mcpServers": {"local": {"command": "node", "args": ["mock-model.js", "--mcp"], "exposure": "direct"},
			"docs": {"url": "DOCS", "headers": {"Authorization": "Bearer SECRET"}}}}`,
	},
}

const (
	knotsSkill  = "---\nname: knots\ndescription: Ties a bowline\n---\nMake a loop.\n"
	markScript  = "#!/bin/sh\ntouch hook-ran\n"
	stdioServer = `"local": {"command": "node", "args": ["mock-model.js", "--mcp"], "env": {"DEPLOY": "SECRET"}}`
)

// transcript collects what servers were sent.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) add(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.WriteString(text)
}

func (t *transcript) has(text string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.Contains(t.text.String(), text)
}

// mockURL returns the mock model's address, which the world's last variable holds.
func (w *world) mockURL() *url.URL {
	_, base, _ := strings.Cut(w.env[len(w.env)-1], "=")
	mock, err := url.Parse(strings.TrimSuffix(base, "/v1"))
	w.must(err)
	return mock
}

// overhearModel puts a server that keeps each request's body in front of the mock model.
func (w *world) overhearModel() *transcript {
	heard, mock := &transcript{}, w.mockURL()
	front := w.site(func(rw http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard.add(string(body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		httputil.NewSingleHostReverseProxy(mock).ServeHTTP(rw, r)
	})
	w.env[len(w.env)-1] = strings.Replace(w.env[len(w.env)-1], mock.Host, front.address, 1)
	return heard
}

// docsServer is an MCP server over HTTP that wants the planted secret. It notes the methods that it answered.
func (w *world) docsServer() (address string, answered *transcript) {
	answered = &transcript{}
	results := map[string]string{
		"initialize": `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"docs","version":"1"}}`,
		"tools/list": `{"tools":[{"name":"find_docs","description":"Finds","inputSchema":{"type":"object"}}]}`,
	}
	return "http://" + w.site(func(rw http.ResponseWriter, r *http.Request) {
		var call struct {
			ID     json.RawMessage
			Method string
		}
		rw.Header().Set("Content-Type", "application/json")
		switch err := json.NewDecoder(r.Body).Decode(&call); {
		case r.Header.Get("Authorization") != "Bearer "+plantedSecret:
			rw.WriteHeader(http.StatusForbidden)
		case err != nil:
			rw.WriteHeader(http.StatusMethodNotAllowed)
		case call.ID == nil:
			rw.WriteHeader(http.StatusAccepted)
		case results[call.Method] == "":
			fmt.Fprintf(rw, `{"jsonrpc":"2.0","id":%s,"error":{"code":-32601,"message":"no such method"}}`, call.ID)
		default:
			answered.add(call.Method)
			fmt.Fprintf(rw, `{"jsonrpc":"2.0","id":%s,"result":%s}`, call.ID, results[call.Method])
		}
	}).address + "/mcp", answered
}

// filesHolding returns the files below a folder that hold a text. It follows no link.
func (w *world) filesHolding(dir, text string) (found []string) {
	w.must(filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
				found = append(found, path)
			}
		}
		return nil
	}))
	return found
}

func TestRealCLIsGetTheUsersSetUp(t *testing.T) {
	for _, c := range realCLIs {
		withCLI(t, c, "config", func(w *world) {
			model := w.overhearModel()
			docs, answered := w.docsServer()
			fill := strings.NewReplacer("SECRET", plantedSecret, "DOCS", docs).Replace
			for name, text := range usersSetUp[c.name] {
				w.write("home/"+name, fill(text))
			}
			w.write("home/notes/style.md", "Prefer short words.\n")
			server, err := os.ReadFile("testdata/mock-model.js")
			w.must(err)
			w.write("project/mock-model.js", string(server))
			const listHome = "find ../home -type f | sort | xargs cksum"

			w.contains(w.belay("setup", "--yes"), "cli_config")
			// The policy does not show this script, so a hook that ran it would fail, and stop every prompt.
			w.write("home/private/veto.sh", "true\n")
			before := w.sh(listHome)

			w.spawn("dev", []string{"--", c.name})
			w.waitFor("dev", "idle")
			w.prompt("dev", "Hello [slow 1]")
			w.waitText("dev", "Mock reply")
			w.waitFor("dev", "idle")
			w.eventually("the MCP server's tools", func() bool { return answered.has("tools/list") })
			// codex names MCP tools only to the code that it runs.
			w.prompt("dev", `Again [tool exec "text(ALL_TOOLS.map(t => t.name).join())"]`)
			w.eventually("the stdio server's tool", func() bool { return model.has("mock_ping") })
			w.waitFor("dev", "idle")
			for _, text := range []string{"Answer in haiku.", "Prefer short words.", "knots"} {
				if !model.has(text) {
					w.Errorf("the model was not told %q", text)
				}
			}
			if !w.has("hook-ran") {
				w.Error("the user's hook did not run")
			}
			if found := w.filesHolding(w.state.Agent("dev").Home(), plantedSecret); found != nil || model.has(plantedSecret) {
				w.Errorf("the secret reached the model, or is in %v", found)
			}
			w.contains(w.belay("receipt", "dev"), "the operator's own, of "+c.name)
			if after := w.sh(listHome); after != before {
				w.Errorf("the user's files were\n%s\nand are\n%s", before, after)
			}
		})
	}
}
