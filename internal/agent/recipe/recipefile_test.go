package recipe

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
)

const base = `command = ["tool", "--text={text}", "{n}", "{fast}", "{mode}", "{out}", "{{text}}", "{run_id}"]
policy = "read-only"
[args]
text = { type = "string" }
n = { type = "int", default = 3 }
fast = { type = "bool", default = false }
mode = { type = "enum", values = ["a", "b"], default = "a" }
out = { type = "path", default = "out" }
`

// shelf writes files, and returns their folder and a library with the roots one and two.
func shelf(t *testing.T, files map[string]string) (string, Library) {
	dir := fspath.Real(t.TempDir())
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir, Library{dir + "/one", dir + "/two"}
}

func mustLoad(t *testing.T, l Library, ref, dir string) Recipe {
	t.Helper()
	r, err := l.Load(ref, dir)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func refused(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) || hint.Of(err) == "" {
		t.Errorf("want %q and a hint, got %v (%s)", says, err, hint.Of(err))
	}
}

func TestAValueIsOneArgumentOfItsType(t *testing.T) {
	dir, l := shelf(t, map[string]string{"r.toml": base})
	r := mustLoad(t, l, "r.toml", dir)
	text := `a b; $(id) "{n}" {run_id}`
	s, err := r.Spec(map[string]any{"text": text, "n": " 007", "fast": "TRUE", "mode": "B"}, "/work")
	if want := []string{"tool", "--text=" + text, "7", "true", "b", "/work/out", "{text}", spec.Runtime("run_id")}; err != nil || !slices.Equal(s.Command, want) {
		t.Errorf("got %q, %v", s.Command, err)
	}
	for says, values := range map[string]map[string]any{
		"text: the recipe needs": {}, "not an int": {"n": "1.5"}, "not a bool": {"fast": "maybe"}, "not one of its values": {"mode": "c"},
		"path is empty": {"out": ""}, "no such argument": {"txet": "x"}, "not text": {"text": spec.Runtime("run_id")},
		"run_id is belay's": {"run_id": "x"}, "generation is belay's": {"generation": "2"}, "state_dir is belay's": {"state_dir": "/"},
		"more than 1 MB": {"text": strings.Repeat("x", 1<<20+1)},
	} {
		_, err := r.Spec(values, "/work")
		refused(t, err, says)
	}
}

func TestJSONAndWindowsFilesReadTheSame(t *testing.T) {
	dir, l := shelf(t, map[string]string{"r.toml": base, "w.toml": "\ufeff" + strings.ReplaceAll(base, "\n", "\r\n"), "r.json": `{
		"command": ["tool", "--text={text}", "{n}", "{fast}", "{mode}", "{out}", "{{text}}", "{run_id}"], "policy": "Read-Only", "prompt": null,
		"args": {"text": {"type": "string"}, "n": {"type": "int", "default": 3}, "fast": {"type": "bool", "default": false},
			"mode": {"type": "enum", "values": ["a", "b"], "default": "a"}, "out": {"type": "path", "default": "out"}}}`})
	want := mustLoad(t, l, "r.toml", dir)
	for _, name := range []string{"w.toml", "r.json"} {
		got := mustLoad(t, l, name, dir)
		got.Path, got.files = want.Path, want.files
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestDelegationNarrows(t *testing.T) {
	dir, l := shelf(t, map[string]string{
		"one/s/SKILL.md": "", "one/s/recipes/base.toml": "singleton = true\n" + base, "one/s/recipes/broken.toml": "[",
		"two/t/recipes/narrow.json": `{"use": "s/base", "set": {"text": "fixed"}, "args": {"n": {"default": 5}, "mode": {"values": ["b"], "default": "b"}}}`,
	})
	r := mustLoad(t, l, "t/narrow", dir)
	s, err := r.Spec(nil, "/work")
	if err != nil || !slices.Equal(s.Command[1:5], []string{"--text=fixed", "5", "false", "b"}) || s.Policy != "read-only" || s.Origin.Singleton != dir+"/one/s/recipes/base.toml" {
		t.Errorf("got %+v, %v", s, err)
	}
	_, err = r.Spec(map[string]any{"text": "other"}, "/work")
	refused(t, err, "has set it")
	_, err = r.Spec(map[string]any{"mode": "a"}, "/work")
	refused(t, err, "not one of its values")
	if got := l.List(); !slices.Equal(got, []string{"s/base", "s/broken", "t/narrow"}) {
		t.Errorf("listed %q", got)
	}
}

func TestErrorsNameFileAndLine(t *testing.T) {
	for says, text := range map[string]string{
		`r.toml:2: unknown key "promt"`:                "command = ['a']\npromt = 'x'",
		"r.toml:1: a TOML string cannot stand here":    "command = 'a b'",
		"r.toml:1: command: there is no command":       "prompt = 'x'",
		"r.toml:2: prompt: {tpoic} is not an argument": "command = ['a']\nprompt = '{tpoic}'\nargs.topic.type = 'string'",
		"r.toml:1: command: a shell would read":        "command = ['env', 'bash', '-ec', 'echo {x}']\nargs.x.type = 'string'",
		"the value of {a} as code":                     "command = ['bash', '-Eeuc', 'echo {a}']\nargs.a.type = 'string'",
		"the value of {b} as code":                     "command = ['bash', '-ceo', 'pipefail', '+O', 'extglob', 'echo {b}']\nargs.b.type = 'path'",
		"the value of {c} as code":                     "command = ['{s}', '-c', 'echo {c}']\nargs.c.type = 'string'\nargs.s = {type = 'enum', values = ['sh']}",
		"the value of {d} as code":                     "command = ['bash', '-login', '-c', 'echo {d}']\nargs.d.type = 'string'",
		"the value of {e} as code":                     "command = ['zsh', '-c', '-oerrexit', 'echo {e}']\nargs.e.type = 'string'",
		"the value of {f} as code":                     "command = ['sh', '-c', '+; echo {f}']\nargs.f.type = 'string'",
		"r.toml:3: args.x.type":                        "command = ['a']\n[args.x]\ntype = 'float'",
		"r.toml:4: args.x.default":                     "command = ['a']\n[args.x]\ntype = 'int'\ndefault = 'many'",
		"r.toml:2: args.run_id: run_id is belay's":     "command = ['a']\n[args.run_id]\ntype = 'string'",
		"r.toml:2: timeout":                            "command = ['a']\ntimeout = 'soon'",
		"r.toml:2: harness":                            "command = ['a']\nharness = 'clade'",
		"r.toml:2: restart":                            "command = ['a']\nrestart = 'sometimes'",
		"r.toml:2: artifacts":                          "command = ['a']\nartifacts = ['../x']",
		"r.toml:2: actions.go":                         "command = ['a']\n[actions.go]\nsignal = 'KILL'",
		"r.toml:2: use: there is no recipe s/none":     "\nuse = 's/none'",
		"r.toml:1: use: cannot read the recipe":        "use = 'none.toml'",
		"r.toml:1: use: the recipe s/twice is ambig":   "use = 's/twice'",
		"loop.toml:1: use: the recipes are circular":   "use = 'loop.toml'",
		"r.toml:2: command: the recipe that is used":   "use = 'base.toml'\ncommand = ['b']",
		"r.toml:2: args.mode: a recipe can only":       "use = 'base.toml'\nargs.mode.values = ['c']",
		"r.toml:2: policy: it is wider":                "use = 'base.toml'\npolicy = 'workspace'",
		`bad.json:3: unknown key "args.x.tpye"`:        "use = 'bad.json'",
		"comma.json:2: invalid character":              "use = 'comma.json'",
	} {
		dir, l := shelf(t, map[string]string{
			"r.toml": text, "base.toml": base, "loop.toml": "use = 'r.toml'", "one/s/recipes/twice.toml": base, "two/s/recipes/twice.json": "{}",
			"bad.json": "{\"command\": [\"a\"],\n\"args\": {\"x\": {\n\"tpye\": \"int\"}}}", "comma.json": "{\"command\": [\"a\"],\n}",
		})
		_, err := l.Load("r.toml", dir)
		refused(t, err, says)
	}
}

func TestLimits(t *testing.T) {
	files := map[string]string{"0.toml": base, "full.toml": base + strings.Repeat("#", 1<<20-len(base))}
	files["over.toml"] = files["full.toml"] + "#"
	files["keys.toml"] = strings.Repeat("[a]\n", 20_001)
	for i := range 33 {
		files[fmt.Sprint(i+1, ".toml")] = fmt.Sprintf("use = '%d.toml'", i)
	}
	dir, l := shelf(t, files)
	mustLoad(t, l, "32.toml", dir)
	mustLoad(t, l, "full.toml", dir)
	_, err := l.Load("33.toml", dir)
	refused(t, err, "more than 32 deep")
	for name, says := range map[string]string{"over.toml": "at most 1 MB", "keys.toml": "at most 20000 keys"} {
		if _, err = l.Load(name, dir); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v", err)
		}
	}
}
