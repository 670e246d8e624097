package cliconfig

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// user is an operator with a set-up of one harness, and an agent's home.
type user struct {
	testing.TB
	home, agentHome string
	state           statedir.Dir
	launch          spec.Resolved
	env             map[string]string
}

func newUser(t testing.TB, name string) *user {
	root := fspath.Real(t.TempDir())
	u := &user{TB: t, home: root + "/home", agentHome: t.TempDir(), state: statedir.Dir(root + "/state")}
	p, err := harness.Find(name, "", "")
	u.must(err)
	u.launch = spec.Resolved{Harness: p, Home: u.home}
	u.launch.View = spec.View{Dir: "/project", Read: []string{"/usr", "/bin"}}
	u.launch.Built.CLIConfig = []string{name}
	u.launch.CLIConfig = map[string]string{}
	for place := range p.Config.Places {
		u.launch.CLIConfig[place] = filepath.Join(u.home, place)
	}
	return u
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

// write makes files from pairs of a name and a text. A text that starts with "-> " makes a link, and HOME! in one
// stands for the home.
func (u *user) write(pairs ...string) {
	for pair := range slices.Chunk(pairs, 2) {
		path, text := filepath.Join(u.home, pair[0]), strings.ReplaceAll(pair[1], "HOME!", u.home)
		u.must(os.MkdirAll(filepath.Dir(path), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			u.must(os.Symlink(target, path))
		} else {
			u.must(os.WriteFile(path, []byte(text), 0o644))
		}
	}
}

// start prepares the agent's home. It returns all that is then in it, and the notes on what is not.
func (u *user) start() (files, notes string) {
	u.Helper()
	config, left := Read(u.launch, u.state, u.env, "/home/agent")
	h, err := harness.New(u.launch.Harness)
	u.must(err)
	_, _, err = h.Prepare(harness.Launch{
		Program: u.launch.Harness.Name, Home: u.agentHome, Dir: u.launch.View.Dir, Env: u.env, Sandboxed: true, User: config,
	})
	u.must(err)
	u.must(filepath.Walk(u.agentHome, func(path string, info os.FileInfo, err error) error {
		name := strings.TrimPrefix(path, u.agentHome+"/")
		if err == nil && !info.IsDir() && !strings.HasPrefix(name, ".belay/") {
			text, _ := os.ReadFile(path)
			files += fmt.Sprintf("%s: %s\n", name, strings.Join(strings.Fields(string(text)), " "))
		}
		return err
	}))
	return files, fmt.Sprint(left)
}

// expect checks that a text has each part, and lacks each that starts with "!".
func (u *user) expect(text string, parts ...string) {
	u.Helper()
	for _, part := range parts {
		if without, unwanted := strings.CutPrefix(part, "!"); strings.Contains(text, without) == unwanted {
			u.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func TestFilesComeAlongAndFollowLaterEdits(t *testing.T) {
	t.Parallel()
	u := newUser(t, "claude")
	u.write(
		".claude", "-> dotfiles/claude",
		"dotfiles/claude/CLAUDE.md", "Mail @jane. See @RTK.md, @~/my\\ notes/a.md and @~/.ssh/id_rsa.\n"+
			"@~/notes.txt @.credentials.json `@~/quoted.md` ghp_SECRET0123456789abcdef\n",
		"dotfiles/claude/RTK.md", "rtk @CLAUDE.md",
		"my notes/a.md", "first @b.md", "my notes/b.md", "second", "quoted.md", "SECRET", "notes.txt", "SECRET",
		".ssh/id_rsa", "SECRET", "dotfiles/claude/.credentials.json", "SECRET", "dotfiles/claude/projects/a.jsonl", "SECRET",
		"dotfiles/claude/skills/auth", "-> HOME!/src/skill", "src/skill/SKILL.md", "a skill", "src/skill/.env", "SECRET",
		"src/skill/.git/config", "SECRET", "src/skill/loop", "-> .", "src/skill/all", "-> HOME!",
		"src/skill/notes", "-> HOME!/.ssh/id_rsa", "src/skill/gone", "-> nowhere", "src/skill/up", "-> HOME!/.claude",
		"src/skill/run.py", "task-list = 'sk-SECRET0123456789abcdef'",
		"dotfiles/claude/commands/old.md", "a command",
		"dotfiles/claude/skills/huge/data", strings.Repeat("x", int(itemLimit.bytes)+1),
		"dotfiles/claude/settings.json", `{"model": "opus", "permissions": {"deny": ["Read(./.env)"]}}`,
	)
	files, notes := u.start()
	u.expect(files, "Mail @jane. See @./RTK.md, @./belay-imports/", "RTK.md: rtk", "-a.md: first @./", "-b.md: second",
		"skills/auth/SKILL.md: a skill", "old.md: a command", "task-list = '[removed]'",
		`"model": "opus"`, "Read(./.env)", "!SECRET", "!huge", "!loop")
	u.expect(notes, "skills/auth/.env", "~/notes.txt", `add "~/.claude/skills/huge" to read`, "!SECRET")

	u.must(os.Remove(u.home + "/.claude/commands/old.md"))
	u.write(".claude/settings.json", "\ufeff{\"theme\": \"dark\"}\r\n", "src/skill/SKILL.md", "edited")
	u.launch.View.Read = append(u.launch.View.Read, u.home+"/dotfiles/claude/skills/huge")
	files, _ = u.start()
	u.expect(files, "SKILL.md: edited", `"theme": "dark"`, "skills/huge: ", "!old.md", "!opus")

	u.write(".claude/settings.json", `{"env": {"A": "SECRET`)
	files, notes = u.start()
	u.expect(files+notes, "not a valid JSON object", "!SECRET", "!dark")

	u.launch.Built.CLIConfig = nil
	files, _ = u.start()
	u.expect(files, "hasCompletedOnboarding", "!CLAUDE.md", "!skills")
}

func TestSettings(t *testing.T) {
	t.Parallel()
	server := func(text string) string { return `{"mcpServers": {"s": ` + text + `}}` }
	hook := func(command string) string {
		quoted, _ := json.Marshal(command)
		return `{"hooks": {"Stop": [{"hooks": [{"command": ` + string(quoted) + `}]}]}}`
	}
	const settings, state, codex = ".claude/settings.json", ".claude.json", ".codex/config.toml"
	for _, c := range []struct {
		file, text string
		want       []string
	}{
		{settings, `{"env": {"MAX_THINKING_TOKENS": "31999", "X": "SECRET", "DB_PASSWORD": "1234", "PATH": "/x",
			"ANTHROPIC_MODEL": "claude-sonnet-4-5-20250929", "DB": "postgres://me:SECRET@db/x"}}`,
			[]string{"31999", "20250929", "!1234", `!"/x"`}},
		{settings, `{"permissions": {"allow": ["Bash(ls:*)", "Bash(curl -u me:SECRET x)", "Bash(TOKEN=SECRET make)"]}}`,
			[]string{"Bash(ls:*)"}},
		{settings, `{"disableAllHooks": true, ` + hook("true")[1:], []string{"!disableAllHooks\"", "!Stop"}},
		{settings, `{"permissions": {"defaultMode": "bypassPermissions"}}`, []string{"skipDangerousMode"}},
		{settings, hook(`python3 "HOME!/.claude/my hook.py" 2>/dev/null`),
			[]string{`python3 \"/home/agent/.claude/my hook.py\" 2\u003e/dev/null`, "my hook.py: print"}},
		{settings, hook(`jq . ~/.claude/history.jsonl`), []string{"jq . ~/.claude/history.jsonl"}},
		{settings, hook(`"$CLAUDE_PROJECT_DIR"/.claude/a.sh; sed 's/a/b/' | jq -r '.a // "/"'`),
			[]string{`\"$CLAUDE_PROJECT_DIR\"/.claude/a.sh; sed 's/a/b/' | jq -r '.a // \"/\"'`}},
		{settings, hook(`bash $HOME/bin/far.sh`), []string{"!bash $", `add "~/bin/far.sh" to read`}},
		{settings, hook(`curl -H "Authorization: Bearer SECRET" x`), []string{"holds a secret"}},
		{settings, hook(`curl -H "Authorization: Bearer $TOKEN" x`), []string{"$TOKEN"}},
		{state, server(`{"command": "npx", "args": ["-y", "x", "--api-key", "SECRET"]}`), []string{"holds a secret"}},
		{state, server(`{"command": "npx", "args": ["x", "SECRET4c1f9e27b8d35a"]}`), []string{"holds a secret"}},
		{state, server(`{"command": "npx", "args": ["-y", "@a/b@1.2.3"], "env": {"HELD": "SECRET", "K": "${K:-SECRET}"}}`),
			[]string{"@a/b@1.2.3", `"HELD": "${HELD}"`}},
		{state, server(`{"url": "https://example.org/mcp?apiKey=SECRET"}`), []string{"its URL holds a secret"}},
		{state, server(`{"url": "https://example.org/s/SECRET4c1f9e27b8d35a/mcp"}`), []string{"its URL holds a secret"}},
		{state, server(`{"url": "https://example.org/mcp", "headers": {"X-Team": "SECRET"}}`), []string{"needs a credential"}},
		{state, server(`{"url": "https://example.org/mcp", "headers": {"Authorization": "Bearer ${HELD}"},
			"oauth": {"clientSecret": "SECRET"}}`), []string{"Bearer ${HELD}", "does not allow example.org:443"}},
		{state, `{"oauthAccount": {"a": "SECRET"}, "projects": {"/other": {"mcpServers": {"SECRET": {"command": "x"}}},
			"/project": {"history": ["SECRET"], "mcpServers": {"mine": {"command": "x"}, "belay": {"command": "SECRET"}}}}}`,
			[]string{`"mine"`, "hasTrustDialogAccepted"}},
		{codex, "model = 'o9'\nmodel_instructions_file = 'p.md'\n[projects.'/SECRET']\ntrust_level = 'trusted'\n" +
			"[mcp_servers.s]\ncommand = 'x'\nenv = {HELD = 'SECRET'}\nstartup_timeout_sec = 20\n",
			[]string{"'o9'", "'/home/agent/.codex/p.md'", "p.md: a prompt", "env_vars = ['HELD', 'HTTPS_PROXY']", "sec = 20"}},
		{codex, "model = SECRET", []string{"not valid TOML"}},
		{".config/opencode/opencode.json", `{"agent": {"a": {"prompt": "{file:./p.txt}"}, "b": {"prompt": "{file:~/k.txt}"}}}`,
			[]string{"{file:/home/agent/.config/opencode/p.txt}", "!{file:~"}},
	} {
		name := strings.Trim(filepath.Base(filepath.Dir(c.file)), ".")
		if c.file == state {
			name = "claude"
		}
		u := newUser(t, name)
		u.env = map[string]string{"HELD": "placeholder", "HTTPS_PROXY": "http://127.0.0.1:1"}
		u.write(c.file, c.text, ".claude/my hook.py", "print", ".claude/history.jsonl", "SECRET", "bin/far.sh", "true",
			".codex/p.md", "a prompt", ".config/opencode/p.txt", "a prompt", "k.txt", "SECRET")
		files, notes := u.start()
		u.expect(files+notes, append(c.want, "!SECRET")...)
	}
}

func TestSurveyAsksForWhatTheSetUpNeeds(t *testing.T) {
	u := newUser(t, "claude")
	t.Setenv("HOME", u.home)
	t.Setenv("PATH", "")
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("CLAUDE_CONFIG_DIR", u.home+"/moved")
	t.Setenv("WIKI_TOKEN", "SECRET")
	u.write("moved/CLAUDE.md", "text", "moved/plugins/cache/x", "", "src/a/package.json", "", "src/a/dist/i.js", "",
		"src/b/package.json", "", "src/b/i.js", "", "src/b/.env", "SECRET",
		"src/market/x", "", "moved/plugins/known_marketplaces.json", `{"m": {"installLocation": "HOME!/src/market"}}`,
		"moved/.claude.json", `{"mcpServers": {
			"a": {"command": "node", "args": ["HOME!/src/a/dist/i.js"]}, "b": {"command": "node", "args": ["HOME!/src/b/i.js"]},
			"docs": {"url": "https://docs.example.org/mcp", "headers": {"Authorization": "Bearer SECRET"}},
			"wiki": {"url": "https://wiki.example.org/mcp", "headers": {"X-Key": "${WIKI_TOKEN}"}}}}`)
	all := Survey(u.state)
	found := all[slices.IndexFunc(all, func(f Found) bool { return f.Harness == "claude" })]
	u.expect(fmt.Sprint(found), "~/moved/CLAUDE.md", "MCP server a", "!MCP server b", "[~/moved/plugins/cache ~/src/a ~/src/market]",
		"[docs.example.org:443 wiki.example.org:443]", "$WIKI_TOKEN to [wiki.example.org:443]", "!SECRET")

	command := found.Credentials["claude-mcp-docs"].Command
	if start := strings.Join(command[:4], " "); start != "belay setup secret mcp" {
		t.Errorf("the command starts with %q, which may not work once belay has moved", start)
	}
	args := command[4:]
	secret, err := HeaderSecret(trust.Ledger{}, args[0], args[1], args[2], args[3])
	if secret != "SECRET" || err != nil {
		t.Errorf("the credential is %q, %v", secret, err)
	}
	if _, err := HeaderSecret(trust.Ledger{}, args[0], args[1], args[2], "old.example.org:443"); err == nil {
		t.Error("a server's secret would go to its old host")
	}
}

// Whatever a settings file holds, a planted token is neither kept nor named.
func FuzzSettings(f *testing.F) {
	const token = "ghp_0123456789abcdefghij"
	f.Add(`{"a": [null, {"command": ["~/x", 1], "args": "TOKEN"}], "env": {"A": {"b": "TOKEN"}}, /**/}`, false)
	f.Add(`{"mcpServers": {"s": {"command": "x", "args": [{"a": "TOKEN"}]}, "TOKEN": {"url": "http://a"}}}`, false)
	f.Add("a = 1979-05-27\nnotify = ['TOKEN']\n[mcp_servers.s]\nurl = 'http://a'\nhttp_headers = {A = 'TOKEN'}", true)
	users := map[bool]*user{false: newUser(f, "gemini"), true: newUser(f, "codex")}
	f.Fuzz(func(t *testing.T, text string, isTOML bool) {
		u := users[isTOML]
		rules := u.launch.Harness.Config.Settings[0]
		settings, err := parseSettings(rules.Path, []byte(strings.ReplaceAll(text, "TOKEN", " "+token)))
		if err != nil {
			return
		}
		r := newReader(u.launch.Harness, u.launch.CLIConfig, u.home, u.state)
		r.agent = &agent{Grants: u.launch.Grants}
		kept := filter{reader: r, rules: rules, path: r.onHost(rules.Path)}.table(nil, settings)
		if all := fmt.Sprint(kept, r.found); strings.Contains(all, " "+token) {
			t.Errorf("the token is in %s", all)
		}
	})
}

// BenchmarkRead reads a set-up of 40 skills, with 10 files of 8 KB in each.
func BenchmarkRead(b *testing.B) {
	u := newUser(b, "claude")
	for i := range 400 {
		u.write(fmt.Sprintf(".claude/skills/s%d/f%d.md", i/10, i), strings.Repeat("Tick the task-list. ", 400))
	}
	for b.Loop() {
		Read(u.launch, u.state, nil, "/home/agent")
	}
}
