package resolve

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/store/statedir"
)

// tree makes files under root. A text that starts with "->" makes a link.
func tree(t *testing.T, root string, files map[string]string) {
	for name, text := range files {
		path, text := filepath.Join(root, name), strings.ReplaceAll(text, "ROOT", root)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, link := strings.CutPrefix(text, "->"); link && err == nil {
			err = os.Symlink(target, path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o755)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnAgentSeesItsInstallationAndNoMore(t *testing.T) {
	root := fspath.Real(t.TempDir())
	tree(t, root, map[string]string{
		"home/project/x": "", "home/.ssh/id": "", "home/bin/mine": "", "home/bin/.private/key": "",
		"home/.local/bin/native": "->../share/native/v1", "home/.local/share/native/v1": "", "home/.local/share/keyrings/k": "",
		"home/.npm-global/bin/cli": "->../lib/node_modules/cli/cli.js", "home/.npm-global/etc/npmrc": "",
		"home/.npm-global/lib/node_modules/cli/cli.js": "#!/usr/bin/env -S node --flag\n", "home/.npm-global/lib/node_modules/dep/x.js": "",
		"home/node/bin/node": "", "home/node/lib/libnode.so": "", "home/node/.env": "",
		"home/tool/bin/tool": "#!ROOT/home/venv/bin/python\n", "home/tool/lib": "->../.ssh",
		"home/venv/bin/python": "->ROOT/home/py/bin/python3", "home/venv/pyvenv.cfg": "", "home/py/bin/python3": "", "home/py/lib/os.py": "",
		"home/.cargo/bin/cargo": "", "home/.cargo/credentials.toml": "", "home/.rustup/settings.toml": "",
	})
	t.Setenv("HOME", root+"/home")
	t.Setenv("XDG_CONFIG_HOME", root+"/config")
	t.Setenv("PATH", strings.ReplaceAll("@bin:@.local/bin:@.npm-global/bin:@node/bin:@tool/bin:@.cargo/bin", "@", root+"/home/"))
	for program, needs := range map[string][]string{
		"mine":   {"bin/mine", ".cargo/bin/cargo", ".rustup/settings.toml"},
		"native": {".local/share/native/v1"},
		"cli":    {".npm-global/lib/node_modules/dep/x.js", "node/bin/node", "node/lib/libnode.so"},
		"tool":   {"venv/pyvenv.cfg", "py/lib/os.py"},
	} {
		r, _, err := Capture(Spec{Name: "a", Command: []string{program}, Dir: root + "/home/project"}, statedir.Dir(root+"/state"))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range needs {
			if !r.View.Exposes(root + "/home/" + path) {
				t.Errorf("%s cannot see %s", program, path)
			}
		}
		for _, path := range []string{".ssh/id", "bin/.private/key", ".local/share/keyrings/k", ".npm-global/etc/npmrc", "node/.env", ".cargo/credentials.toml"} {
			if r.View.Exposes(root + "/home/" + path) {
				t.Errorf("%s can see %s", program, path)
			}
		}
	}
}
