package keeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/policies"
)

// models is the agent's way to model APIs, whose keys it never sees.
type models struct {
	*keeper
	gateway *gateway.Gateway
	// gate leads to the APIs alone, and only while the door is open.
	gate *egress.Gate
	// calls is read-locked by each call, until its tokens are counted.
	calls    sync.RWMutex
	counting sync.Mutex
}

// modelHosts finds the base URLs where newModels does, and also those for which there is no key.
func (k *keeper) modelHosts() gateway.ModelHosts { return gateway.FindModelHosts(k.secrets.All()) }

// newModels configures the gateway from the keeper's own settings, never from the agent's environment.
func (k *keeper) newModels(door, token string) (*models, error) {
	if err := k.checkCountable(); err != nil {
		return nil, err
	}
	env := k.secrets.Models
	hosts, err := gateway.Upstreams(env)
	var network policies.Network
	for _, host := range hosts {
		rule, bad := policies.ParseRule(host)
		network.Allow, err = append(network.Allow, rule), errors.Join(err, bad)
	}
	if err != nil {
		return nil, err
	}
	m := &models{keeper: k, gate: &egress.Gate{
		Trusted: true, Refused: func(run.Refusal) {}, Resolve: net.DefaultResolver.LookupNetIP, Upstream: operatorsProxy,
		Network: func() policies.Network {
			if k.stop.door.Err() != nil {
				return policies.Network{}
			}
			return network
		},
	}}
	m.gateway, err = gateway.New(gateway.Config{Env: env, Door: door, Token: token, Dial: m.gate.Dial, Used: m.used, Left: m.tokensLeft})
	return m, err
}

func (m *models) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.calls.RLock()
	defer m.calls.RUnlock()
	m.gateway.ServeHTTP(w, r)
}

// serve holds the run to its budget until the door shuts, and returns when every call is cut and counted.
func (m *models) serve(door context.Context) {
	m.rules.follow(door, func(policies.Policy) {
		if err := m.checkCountable(); err != nil {
			m.cutOff(lifecycle.BudgetExhausted, err.Error(), limitGrace)
		}
		_, _ = m.tokensLeft()
	})
	m.gate.Recheck()
	m.calls.Lock()
	defer m.calls.Unlock()
}

func (m *models) used(bill gateway.Bill) {
	u := bill.Total()
	m.counting.Lock()
	total := m.journal.Facts().Tokens
	m.journal.Note(run.Spent{Usage: run.Usage{Input: total.Input + u.Input, Output: total.Output + u.Output}})
	m.counting.Unlock()
	_, _ = m.tokensLeft()
}

// tokensLeft returns what the budget still has. If that is nothing, it ends the run and says why.
func (m *models) tokensLeft() (int64, error) {
	p, _ := m.rules.current()
	if p.Budget.Tokens == 0 {
		return gateway.Unlimited, nil
	}
	total := m.journal.Facts().Tokens
	spent := total.Input + total.Output
	if spent < p.Budget.Tokens {
		return p.Budget.Tokens - spent, nil
	}
	err := fmt.Errorf("it has used %d tokens, and its budget is %d", spent, p.Budget.Tokens)
	m.stop.order(stopOrder{reason: lifecycle.BudgetExhausted, why: err.Error(), grace: limitGrace})
	return 0, err
}
