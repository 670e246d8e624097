package keeper

import (
	"context"
	"fmt"
	"log"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/credential"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

const (
	// maxWithheld and maxSent bound the records that an agent can cause with its credentials.
	maxWithheld = 100
	maxSent     = 200
)

// makeBroker comes before the sandbox, which must lead some loopback ports to the broker.
func (k *keeper) makeBroker() (err error) {
	k.broker, err = credential.New(k.brokerConfig(k.stop.door))
	return err
}

// brokerConfig is for the agent's broker, and for that of each check. A credential's command is killed when ctx ends.
func (k *keeper) brokerConfig(ctx context.Context) credential.Config {
	sent := recordOnce(maxSent, k.journal.RecordOrLog)
	withheld := recordOnce(maxWithheld, k.journal.RecordOrLog)
	values := map[string]string{}
	maps.Copy(values, k.secrets.Models)
	maps.Copy(values, k.secrets.Credentials)
	runner := resolve.CommandRunner(k.recipe, k.secrets, trust.Of(k.dir.Agent().State()))
	return credential.Config{
		Credentials: k.recipe.Policy.Credentials,
		Policy:      k.policy.Get,
		Values:      values,
		ModelKeys:   directModelKeys(k.secrets.Models, k.recipe.Policy.Network),
		Run:         func(c policies.Command) (string, error) { return runner.Run(ctx, c) },
		Sent:        func(name, origin string) { sent(run.CredentialSent{Name: name, Origin: origin}) },
		Withheld:    func(note spec.LeftOut) { withheld(run.LeftOut(note)) },
	}
}

// directModelKeys lets the placeholder of a model key work at the provider's own host, if the policy allows that
// host and programs are likely to call it whatever their base URL is.
func directModelKeys(models map[string]string, network policies.Network) map[string]policies.Credential {
	keys := map[string]policies.Credential{}
	served, _ := gateway.Destinations(models) // the door reports the error
	for _, d := range served {
		host, overTLS := strings.CutPrefix(d.Origin, "https://")
		rule, err := policies.ParseRule(host)
		if d.Direct && overTLS && err == nil && network.Allows(host, 443) {
			hosts := append(keys[d.Variable].Hosts, rule)
			keys[d.Variable] = policies.Credential{Env: d.Variable, Hosts: hosts, Paths: d.Paths}
		}
	}
	return keys
}

// brokeredPorts returns those of the host's loopback ports that have a credential.
func (k *keeper) brokeredPorts() []netip.AddrPort {
	return slices.DeleteFunc(k.rules.Network().Loopback(), func(addr netip.AddrPort) bool {
		return !k.broker.Claims(addr.Addr().String(), addr.Port())
	})
}

// leadLoopbackToBroker is for a sandbox that cannot divert a connection. Only a program that follows the proxy
// variables then reaches a loopback port through the keeper.
func (k *keeper) leadLoopbackToBroker() {
	ports := k.brokeredPorts()
	if len(ports) == 0 || slices.Contains(k.box.Report.Enforced, "addresses") {
		return
	}
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		k.credentialEnv[name] = k.box.Door.Addr().String()
	}
	k.journal.RecordOrLog(run.LeftOut{
		Kind:    spec.LeftOutCredential,
		Subject: fmt.Sprintf("direct connections to %v", ports),
		Reason:  "this sandbox cannot divert them, so a secret goes there only from a program that uses $HTTP_PROXY",
		Fix:     "belay doctor",
		Public:  true,
	})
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
	if k.broker.Empty() {
		return nil
	}
	log.SetOutput(k.broker.MaskLog(log.Writer()))
	env := k.environment()
	var files map[string]string
	k.credentialEnv, files = k.broker.Equip(env, credential.Sandbox{
		Home:  k.box.Inside.Home,
		Read:  k.box.ReadFile,
		Files: k.recipe.View.HomeFiles,
		Java:  credential.HasJava(env),
	})
	k.leadLoopbackToBroker()
	if err := confine.FurnishHome(k.dir.Agent().Home(), files); err != nil {
		return fmt.Errorf("cannot give the agent the certificate for its credentials: %w", err)
	}
	return nil
}
