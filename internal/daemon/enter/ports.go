package enter

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// Publish has the keeper listen for a port on this machine's loopback, until the run ends.
func (r Run) Publish(ctx context.Context, request api.PortRequest) (api.Publication, error) {
	a, err := r.ask(ctx, api.AccessRequest{Publish: &request})
	if err != nil {
		return api.Publication{}, err
	}
	return a.Publication, a.channel.Close()
}

// Check refuses a port that cannot be published, and returns the notes on one that can.
func (r Run) Check(ctx context.Context, port uint16) (notes []string, err error) {
	a, err := r.ask(ctx, api.AccessRequest{Check: port})
	if err != nil {
		return nil, err
	}
	return a.Publication.Notes, a.channel.Close()
}

// Hold keeps a port that another machine listens for on record, until ctx is done or the run ends.
// Then it closes over.
func (r Run) Hold(ctx context.Context, p run.Port) (over <-chan struct{}, err error) {
	a, err := r.ask(ctx, api.AccessRequest{Hold: &p})
	if err != nil {
		return nil, err
	}
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		defer a.channel.Close()
		defer context.AfterFunc(ctx, func() { _ = a.channel.Close() })()
		_, _ = a.channel.Receive(new(api.AccessReply))
	}()
	return closed, nil
}

// Dial connects to the agent's server on a port.
func (r Run) Dial(ctx context.Context, port uint16) (*net.TCPConn, error) {
	a, err := r.ask(ctx, api.AccessRequest{Dial: port})
	if err != nil {
		return nil, err
	}
	defer a.channel.Close()
	if len(a.files) != 1 {
		return nil, errors.New("cannot take the connection: too many files are open")
	}
	defer a.files[0].Close()
	c, err := net.FileConn(a.files[0])
	if err != nil {
		return nil, err
	}
	return c.(*net.TCPConn), nil
}

// PortsOpenToAgents returns the loopback ports of this machine that some agent's last run was allowed to reach.
// To publish on one of those would let that agent in.
func PortsOpenToAgents(dir statedir.Dir) (ports []uint16) {
	agents, _ := dir.Agents()
	for _, agent := range agents {
		last, _ := agent.Latest()
		if last == "" {
			continue
		}
		recipe, _ := runlog.LoadRecipe(last)
		facts, _ := runlog.Read(last) // a damaged trace still has what came before the damage
		network := recipe.Policy.Network
		network.Allow = slices.Concat(network.Allow, facts.PolicyOr(recipe.Policy).Network.Allow, facts.Allowed)
		for _, addr := range network.Loopback() {
			ports = append(ports, addr.Port())
		}
	}
	return ports
}
