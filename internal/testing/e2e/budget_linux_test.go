package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// callModel is a shell function that calls the Anthropic API with the agent's key and base URL.
const callModel = `
	model() { curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"max_tokens":50}' "$ANTHROPIC_BASE_URL/v1/messages"; }
`

// pricedModel starts a model whose every call costs 134 tokens, and returns the flags that give an agent its key.
func (w *world) pricedModel() (*site, []string) {
	model := w.site(func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(rw, `{"usage":{"input_tokens":127,"output_tokens":7}}`)
	})
	w.env = append(w.env, "ANTHROPIC_API_KEY="+dummyKey, "ANTHROPIC_BASE_URL=http://"+model.address)
	return model, []string{"--env", "ANTHROPIC_API_KEY"}
}

func TestABudgetLeavesOnlyTheCountedRouteAndHoldsParallelCalls(t *testing.T) {
	eachLevelAlone(t, func(w *world, level string) {
		model, key := w.pricedModel()
		other := w.site(greet)
		policy := at(level) +
			fmt.Sprintf("[network]\nallow = [%q, %q]\n[budget]\ntokens = 100\n", model.address, other.address)
		script := fetchers + callModel + fmt.Sprintf(`
			plain %[1]s/plain; tunnel %[1]s/tunnel; curl -s %[1]s/direct; curl -sS %[2]s/other
			for i in $(seq 12); do model & done; wait`, model.address, other.address)
		command := slices.Concat([]string{"run", "--name", "dev"}, key, w.policy(policy))
		r := w.try(append(command, "--", "sh", "-c", script)...)

		w.contains(r.stdout, "hello /other")
		if strings.Count(r.stdout, "has a budget of tokens") != 2 {
			w.Errorf("the agent was not told why both calls by the proxy were refused:\n%s", r.stdout)
		}
		w.checkAsked(model, "POST /v1/messages")
		st := w.status("dev")
		if st.EndReason != lifecycle.BudgetExhausted || st.Tokens != (run.Usage{Input: 127, Output: 7}) {
			w.Errorf("the run ended as %s with %v tokens", st.EndReason, st.Tokens)
		}
	})
}

func TestABudgetAddedToARunClosesTheDirectRoute(t *testing.T) {
	eachLevelAlone(t, func(w *world, level string) {
		model, key := w.pricedModel()
		policy := at(level) + fmt.Sprintf("[network]\nallow = [%q]\n", model.address)
		s := w.shell(policy, key...)
		direct := "curl -fs " + model.address
		if !s.succeeds(direct) {
			w.Fatal("with no budget, the allowed host cannot be reached")
		}
		s.edit(policy+"[budget]\ntokens = 5000\n", settled)
		if level == "full" {
			if s.succeeds(direct) {
				w.Error("the model can still be reached directly")
			}
			return
		}
		// At this level a loopback port closes only in a new sandbox.
		if st := w.waitFor("dev", "ended"); st.EndReason != lifecycle.BudgetExhausted {
			w.Errorf("the run ended as %s", st.EndReason)
		}
	})
}

func TestABudgetNeedsAFilteredNetworkAndCountedKeys(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const budget = "[budget]\ntokens = 100\n"
	oldKernel := at("landlock") + "max_landlock_abi = 3\n[network]\nopen = true\n"
	w.fails(w.inside("open", "project", oldKernel+budget, "touch ran"), 125, "does not filter the network")
	w.fails(w.inside("none", "project", at("none")+budget, "touch ran"), 125, "does not filter the network")
	w.env = append(w.env, "OPENAI_API_KEY="+dummyKey, "GROQ_API_KEY="+dummyKey)
	twoKeys := "[sandbox]\nenv = ['OPENAI_API_KEY', 'GROQ_API_KEY']\n"
	w.fails(w.inside("keys", "project", twoKeys+budget, "touch ran"), 125, "GROQ_API_KEY cannot be counted")
	if w.has("ran") {
		t.Error("an agent ran")
	}
}
