package layout

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/belay/belay/"

// layers lists the groups from the lowest to the highest. A package imports only its own group and lower ones.
var layers = []string{
	"base", "policies", "adapters", "model", "participant", "store", "term", "adapters/*", "sandbox", "hub", "agent",
	"keeper", "daemon", "supervisor", "app", "cmd", "testing",
}

// groupOf takes a package's path inside the module.
func groupOf(path string) string {
	switch {
	case path == "adapters/adaptertest" || strings.HasSuffix(path, "/uplinktest"):
		return "testing"
	case strings.HasPrefix(path, "adapters/") || path == "internal/term/substrate":
		return "adapters/*"
	}
	group, _, _ := strings.Cut(strings.TrimPrefix(path, "internal/"), "/")
	return group
}

// fault says why a package may not import another, or returns "".
func fault(from, imported string) string {
	group := groupOf(from)
	path, ours := strings.CutPrefix(imported, module)
	if !ours {
		isThirdParty := strings.Contains(strings.Split(imported, "/")[0], ".")
		doesIO := slices.Contains([]string{"net/http", "os/exec", "database/sql"}, imported)
		switch {
		case group == "model" && (isThirdParty || doesIO):
			return "model holds only types and pure functions"
		case imported == "testing" && group != "testing":
			return "only tests may use the testing package"
		}
		return ""
	}
	other := groupOf(path)
	switch {
	case group == "daemon" && other == "keeper", group == "supervisor" && other == "keeper":
		return "the supervisor and the keeper are separate processes"
	case slices.Index(layers, other) > slices.Index(layers, group):
		return other + " is above " + group
	}
	return ""
}

func TestImportsPointDown(t *testing.T) {
	for _, system := range []string{"linux", "darwin"} {
		list := exec.Command("go", "list", "-e", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...")
		list.Env, list.Stderr = append(os.Environ(), "GOOS="+system), os.Stderr
		out, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(out)) {
			fields := strings.Fields(line)
			from := strings.TrimPrefix(fields[0], module)
			if !slices.Contains(layers, groupOf(from)) {
				t.Errorf("%s is in no group", from)
			}
			for _, imported := range fields[1:] {
				if why := fault(from, imported); why != "" {
					t.Errorf("on %s, %s imports %s: %s", system, from, strings.TrimPrefix(imported, module), why)
				}
			}
		}
	}
}

func TestTheRuleRefuses(t *testing.T) {
	for from, imported := range map[string]string{
		"internal/model/run": "net/http", "internal/base/hint": module + "internal/model/run",
		"internal/keeper": module + "internal/daemon/lease", "internal/daemon/lease": module + "internal/keeper",
		"internal/app/cli": module + "internal/testing/testenv", "policies": "testing",
	} {
		if fault(from, imported) == "" {
			t.Errorf("%s may import %s", from, imported)
		}
	}
}
