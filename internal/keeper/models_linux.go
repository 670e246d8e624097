package keeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/belay/belay/internal/egress"
	"github.com/belay/belay/internal/gateway"
	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/run"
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

// newModels gives the gateway no key if the policy has them go inside.
func (k *keeper) newModels(door, token string) (*models, error) {
	env := k.secrets.Agent
	if k.recipe.Built.Keys == policies.KeysInside {
		env = nil
	}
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
		Trusted: true, Refused: func(egress.Refusal) {}, Resolve: net.DefaultResolver.LookupNetIP, Upstream: operatorsProxy,
		Network: func() policies.Network {
			if k.stop.door.Err() != nil {
				return policies.Network{}
			}
			return network
		},
	}}
	m.gateway, err = gateway.New(gateway.Config{Env: env, Door: door, Token: token, Dial: m.gate.Dial, Used: m.used, Admit: m.admit})
	return m, err
}

func (m *models) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.calls.RLock()
	defer m.calls.RUnlock()
	m.gateway.ServeHTTP(w, r)
}

// serve holds the run to its budget until the door shuts, and returns when every call is cut and counted.
func (m *models) serve(door context.Context) {
	m.rules.follow(door, func(policies.Policy) { _ = m.admit() })
	m.gate.Recheck()
	m.calls.Lock()
	defer m.calls.Unlock()
}

func (m *models) used(u gateway.Usage) {
	m.counting.Lock()
	total := m.journal.Facts().Tokens
	m.journal.Note(run.Spent{Usage: gateway.Usage{Input: total.Input + u.Input, Output: total.Output + u.Output}})
	m.counting.Unlock()
	_ = m.admit()
}

// admit ends the run, and says why, if its tokens are spent.
func (m *models) admit() error {
	p, _ := m.rules.current()
	total := m.journal.Facts().Tokens
	if limit, spent := p.Budget.Tokens, total.Input+total.Output; limit > 0 && spent >= limit {
		err := fmt.Errorf("it has used %d tokens, and its budget is %d", spent, limit)
		m.stop.order(stopOrder{reason: lifecycle.BudgetExhausted, why: err.Error(), grace: limitGrace})
		return err
	}
	return nil
}
