package resolve

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
)

// podShell returns a shell whose home has a repository, and a request for a pod there. No such program is installed.
func podShell(t *testing.T, defaultPolicy string) (shell, Spec) {
	s := newShell(t, map[string]string{
		"home/shop/src/x": "", "home/notes/x": "", "opt/x": "", "home/.config/belay/policy.toml": defaultPolicy,
	})
	t.Setenv("XDG_CONFIG_HOME", s.root+"/home/.config")
	commit := exec.Command("sh", "-ec", "git init -qb main; git add .; git -c user.name=A -c user.email=a@b commit -qm x")
	commit.Dir = s.root + "/home/shop"
	if out, err := commit.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return s, Spec{Name: "a", Command: []string{"only-in-the-image"}, Harness: "claude", Dir: commit.Dir}
}

func (s shell) forPod(request Spec) PodLaunch {
	s.Helper()
	l, err := ForPod(request, s.state)
	if err != nil {
		s.Fatal(err)
	}
	return l
}

func TestAPodGetsNothingThatIsOnlyForThisMachine(t *testing.T) {
	s, request := podShell(t, `
[sandbox]
ssh_agent = true
read = ["/etc/passwd"]
hide = ["~/**/.env"]
[credentials.vault]
hosts = ["vault.example.org"]
command = ["vault", "read"]
[credentials.forge]
hosts = ["forge.example.org"]
env = "FORGE_TOKEN"
`)
	request.RulesText = "extends = 'default'\n[sandbox]\nread = ['~/notes', '../notes', '/only/in/the/image', '~/shop/src']"
	request.Env = []string{"PASSED", "TYPED=plain"}
	for _, name := range strings.Fields("PASSED FORGE_TOKEN ANTHROPIC_API_KEY OPENAI_API_KEY GOFLAGS DATABASE_URL") {
		t.Setenv(name, "PRIVATE")
	}
	l := s.forPod(request)
	p := l.Request.Rules
	got := fmt.Sprint(p.Sandbox.Read, p.Sandbox.Hide, p.Sandbox.SSHAgent, slices.Collect(maps.Keys(p.Credentials)))
	if want := "[/only/in/the/image src] [~/**/.env **/.env .env] false [forge]"; got != want {
		t.Errorf("the pod's policy has %s, and not %s", got, want)
	}
	var noted []string
	for _, note := range l.LeftOut {
		noted = append(noted, spec.FromHome(note.Subject, l.Home))
	}
	if got, want := strings.Join(noted, "; "), "/etc/passwd; ~/notes; your ssh agent; the credential vault"; got != want {
		t.Errorf("it notes that %q are left out, and not %q", got, want)
	}
	for name, sent := range map[string]bool{
		"PASSED": true, "TYPED": true, "FORGE_TOKEN": true, "ANTHROPIC_API_KEY": true,
		"OPENAI_API_KEY": false, "GOFLAGS": false, "DATABASE_URL": false, "PATH": false,
	} {
		if _, has := l.Values[name]; has != sent {
			t.Errorf("%s is sent: %t", name, has)
		}
	}
	if text := spec.Canonical([]any{l.Request, l.ForChecks}); strings.Contains(text, "PRIVATE") {
		t.Errorf("a value of the shell's is in %s", text)
	}
	if l.Clone == nil || l.Clone.Commit == "" || l.Clone.Branch != "belay/a" {
		t.Errorf("the clone is %+v", l.Clone)
	}
}

func TestAPodTemplateThatAnAgentWroteNeedsConsent(t *testing.T) {
	s, request := podShell(t, "extends = 'workspace'")
	request.PodTemplate = request.Dir + "/pod.yaml"
	tree(t, request.Dir, map[string]string{"pod.yaml": "spec: {nodeName: mine}"})
	if l := s.forPod(request); l.Consent("") != nil || l.Template != "spec: {nodeName: mine}" {
		t.Fatalf("the operator's own template is %q, and needs consent to %v", l.Template, l.NeedingConsent())
	}
	began := time.Now()
	if err := trust.Of(s.state).Begin(s.state.Agent("other").Run(1), []string{request.Dir}, began); err != nil {
		t.Fatal(err)
	}
	trust.AwaitClock(began)
	tree(t, request.Dir, map[string]string{"pod.yaml": "spec: {containers: [{image: one}]}"})
	l := s.forPod(request)
	seen := spec.AcceptanceID(l.NeedingConsent())
	if l.Consent("") == nil || l.Consent(seen) != nil {
		t.Errorf("an agent's template needs consent to %v", l.NeedingConsent())
	}
	tree(t, request.Dir, map[string]string{"pod.yaml": "spec: {containers: [{image: two}]}"})
	if s.forPod(request).Consent(seen) == nil {
		t.Error("consent to one template covers another")
	}
	if _, _, err := Capture(request, s.state); err == nil || !strings.Contains(err.Error(), "outside a cluster") {
		t.Errorf("on this machine, a template gives %v", err)
	}
}

func TestTheOperatorsPricesReachAPod(t *testing.T) {
	s, request := podShell(t, "extends = 'workspace'")
	request.Command, request.MaxCost = []string{"sh", "--model", "claude-ours-1"}, 5
	if _, err := ForPod(request, s.state); err == nil || !strings.Contains(err.Error(), PricesPath()) {
		t.Fatalf("a cap on a model with no price gives %v", err)
	}
	tree(t, s.root, map[string]string{"home/.config/belay/prices.toml": "[claude-ours-1]\ninput = 1\noutput = 2"})
	l := s.forPod(request)
	t.Setenv("XDG_CONFIG_HOME", s.root+"/opt") // a pod has no such file, and may have the namespace's key
	t.Setenv("ANTHROPIC_API_KEY", "key")
	inPod, _, err := InPod(request, s.state, spec.Pod{Prices: l.Prices})
	if rate := inPod.Prices["claude-ours-1"].Output; err != nil || rate == nil || *rate != 2 {
		t.Errorf("the pod has the prices %v: %v", inPod.Prices, err)
	}
}

func TestACapThatAnAgentRaisedNeedsConsentInACluster(t *testing.T) {
	s, request := podShell(t, "extends = 'workspace'")
	request.Origin.Team = request.Dir + "/belay.toml"
	ledger := trust.Of(s.state)
	launch := func(dollars float64) error {
		tree(t, request.Dir, map[string]string{"belay.toml": fmt.Sprint("max_cost = ", dollars)})
		_, source, err := ledger.Read(request.Dir+"/belay.toml", spec.OpaqueSource)
		if err != nil {
			t.Fatal(err)
		}
		request.Files, request.MaxCost = []spec.Source{source}, dollars
		return s.forPod(request).Consent("")
	}
	if err := launch(5); err != nil {
		t.Fatal(err)
	}
	began := time.Now()
	if err := ledger.Begin(s.state.Agent("other").Run(1), []string{request.Dir}, began); err != nil {
		t.Fatal(err)
	}
	trust.AwaitClock(began)
	if err := launch(500); err == nil || !strings.Contains(err.Error(), "budget.usd") {
		t.Errorf("a higher cap gives %v", err)
	}
}
