package team

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
)

func loadText(t *testing.T, text string) (Team, error) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		DefaultFile: text, "broken.toml": "[", "one.toml": "command = ['a', '{n}']\nsingleton = true\nargs.n = { type = 'int' }",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	path, err := Locate(dir)
	if err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestSeats(t *testing.T) {
	team, err := loadText(t, `imports = { one = "one.toml", unused = "broken.toml" }
		[agents.z]
		recipe = "one"
		set.n = 2
		role = "b/team pm"
		write_scope = []
		[agents.a]
		command = ["awk", "{print}"]
		reports_to = "z"
		may_implement = false
		[agents.m]
		command = ["m"]
		role = "qa"
		reports_to = "B/Team-PM"
		may_qa_accept = true`)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []struct {
		command, policy string
		seat            spec.Seat
	}{
		{"a 2", "read-only", spec.Seat{Role: "B/TEAM-PM", ReportsTo: "operator", WriteScope: []string{}}},
		{"awk {print}", "", spec.Seat{Role: "A/A", ReportsTo: "B/TEAM-PM"}},
		{"m", "", spec.Seat{Role: "A/QA", ReportsTo: "B/TEAM-PM", MayQAAccept: true}},
	} {
		if a := team.Agents[i]; strings.Join(a.Command, " ") != want.command || a.Policy != want.policy || !reflect.DeepEqual(a.Seat, want.seat) {
			t.Errorf("got %+v, want %+v", a.Spec, want)
		}
	}
}

func TestErrorsNameFileAndLine(t *testing.T) {
	const a, b = "[agents.a]\ncommand = ['x']\n", "[agents.b]\ncommand = ['x']\n"
	for says, text := range map[string]string{
		`:1: agents: a team has 1 to 1000 agents`:                   "",
		`:2: a TOML string cannot stand here: write a list`:         "[agents.a]\ncommand = 'a b'",
		`:1: a TOML array table cannot stand here: write a [table]`: "[[agents]]\nname = 'a'",
		`:3: unknown key "agents.a.report_to"`:                      a + "report_to = 'b'",
		`:1: agents.a b: cannot use "a b"`:                          "[agents.'a b']\ncommand = ['x']",
		`:2: agents.a.command: there is no command`:                 "\n[agents.a]\nrole = 'dev'",
		`:4: agents.a.may_qa_accept: an agent cannot both`:          a + "may_implement = true\nmay_qa_accept = true",
		`:3: agents.a.role: "a/b/c" cannot`:                         a + "role = 'a/b/c'",
		`:5: agents.b.role: only one agent can have A/A`:            a + b + "role = 'a'",
		`:3: agents.a.after: there is no agent "c"`:                 a + "after = ['c']",
		`:3: agents.a.after: the order is circular: a after b aft`:  a + "after = ['b']\n" + b + "after = ['a']",
		`:3: agents.a.reports_to: there is no agent or role`:        a + "reports_to = 'boss'",
		`:3: agents.a.reports_to: the reports are circular`:         a + "reports_to = 'a'",
		`:3: agents.a.write_scope`:                                  a + "write_scope = ['../x']",
		`:3: agents.a.dir`:                                          a + "dir = 'none'",
		`:3: agents.a.policy: cannot read`:                          a + "policy = 'none.toml'",
		`:3: agents.a.branch: only a worktree`:                      a + "branch = 'b'",
		`:4: agents.a.branch: "-b" cannot`:                          a + "worktree = true\nbranch = '-b'",
		`:3: agents.a.harness`:                                      a + "harness = 'clade'",
		`:3: agents.a.substrate`:                                    a + "substrate = 'plain'",
		`:2: agents.a.recipe: nothing is imported as "one"`:         "[agents.a]\nrecipe = 'one'",
		`:1: imports.r: cannot read`:                                "imports.r = 'none.toml'\n[agents.a]\nrecipe = 'r'",
		`:3: agents.a.recipe: "one.toml" is ambiguous`:              "imports.'one.toml' = 'broken.toml'\n[agents.a]\nrecipe = 'one.toml'",
		`:4: agents.a.set.n: "x" is not an int`:                     "[agents.a]\nrecipe = 'one.toml'\n[agents.a.set]\nn = 'x'",
		`:1: agents.a.set.n: the recipe needs`:                      "[agents.a]\nrecipe = 'one.toml'",
		`:3: agents.b.recipe: only one agent`:                       "[agents]\na = { recipe = 'one.toml', set.n = 1 }\nb = { recipe = 'one.toml', set.n = 1 }",
	} {
		if team, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), DefaultFile+says) || hint.Of(err) == "" || team.Agents != nil {
			t.Errorf("want %q and a hint, got %v (%s)", says, err, hint.Of(err))
		}
	}
}

func TestInitWritesAFileThatLoads(t *testing.T) {
	path := filepath.Join(t.TempDir(), DefaultFile)
	if err := Init(path, []string{"no-such-program", "sh"}); err != nil {
		t.Fatal(err)
	}
	if team, err := Load(path); err != nil || len(team.Agents) != 2 || team.Agents[1].Command[0] != "sh" {
		t.Errorf("got %+v, %v", team, err)
	}
	if err := Init(path, nil); err == nil {
		t.Error("it replaced the file")
	}
}
