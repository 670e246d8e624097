package keeper

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/credential"
	"github.com/belay/belay/internal/store/trust"
)

const (
	// maxWithheld and maxSent bound the records that an agent can cause with its credentials.
	maxWithheld = 100
	maxSent     = 1000
	// maxBundle is the largest file of certificates.
	maxBundle = 8 << 20
)

// makeBroker comes before the sandbox, which must lead some loopback ports to the broker.
func (k *keeper) makeBroker() (err error) {
	sent := recordOnce(maxSent, k.journal.RecordOrLog)
	withheld := recordOnce(maxWithheld, k.journal.RecordOrLog)
	k.broker, err = credential.New(credential.Config{
		Credentials: k.recipe.Policy.Credentials,
		Policy:      k.policy.Get,
		Values:      k.secrets.Credentials,
		Run:         resolve.CommandRunner(k.recipe, k.secrets, trust.Of(k.dir.Agent().State())).Run,
		Sent:        func(name, origin string) { sent(run.CredentialSent{Name: name, Origin: origin}) },
		Withheld:    func(note spec.LeftOut) { withheld(run.LeftOut(note)) },
	})
	return err
}

// recordOnce returns a function that records each different event, up to a limit.
func recordOnce(limit int, record func(run.Event)) func(run.Event) {
	var mu sync.Mutex
	seen := map[run.Event]bool{}
	return func(e run.Event) {
		mu.Lock()
		defer mu.Unlock()
		if !seen[e] && len(seen) < limit {
			seen[e] = true
			record(e)
		}
	}
}

// equipAgent prepares the variables and files by which the agent uses its credentials.
func (k *keeper) equipAgent() error {
	if len(k.recipe.Policy.Credentials) == 0 {
		return nil
	}
	env := k.environment()
	hasJava := func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, "java"))
		return err == nil
	}
	var files map[string]string
	k.credentialEnv, files = k.broker.Equip(env, credential.Sandbox{
		Home: k.box.Inside.Home,
		Read: k.readAsAgent,
		Java: env["JAVA_HOME"] != "" || slices.ContainsFunc(filepath.SplitList(env["PATH"]), hasJava),
	})
	if err := confine.FurnishHome(k.dir.Agent().Home(), files); err != nil {
		return fmt.Errorf("cannot give the agent the certificate for its credentials: %w", err)
	}
	return nil
}

// readAsAgent returns the file that the agent finds at a path, or nil.
func (k *keeper) readAsAgent(path string) []byte {
	real := fspath.Real(path)
	if rest, err := filepath.Rel(k.box.Inside.Home, path); err == nil && filepath.IsLocal(rest) {
		real = filepath.Join(fspath.Real(k.dir.Agent().Home()), rest)
	} else if !filepath.IsAbs(path) || !k.recipe.View.Exposes(real) {
		return nil
	}
	data, _ := nolink.Read(real, maxBundle)
	return data
}
