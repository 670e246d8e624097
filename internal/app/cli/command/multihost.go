package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/supervisor"
)

const (
	// batchWindow is how long the first host's answer waits for others, so that they can be printed together.
	batchWindow = time.Second
	// answerTimeout bounds the wait for a host that accepts the login but whose supervisor does not answer.
	answerTimeout = 30 * time.Second
)

type hostsKey struct{}

// SetHosts chooses the hosts that WithClient and WithHosts connect to.
func SetHosts(cmd *cobra.Command, hosts []string) {
	cmd.SetContext(context.WithValue(cmd.Context(), hostsKey{}, hosts))
}

func hostsOf(ctx context.Context) []string {
	if hosts, ok := ctx.Value(hostsKey{}).([]string); ok {
		return hosts
	}
	return []string{remote.Local}
}

// HostsGiven reports whether the operator named any host, even if only this machine.
func HostsGiven(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("host") || strings.TrimSpace(os.Getenv(remote.Variable)) != ""
}

// HostOf returns the name by which the operator knows a client's host.
func HostOf(c *supervisor.Client) string { return cmp.Or(c.Host(), remote.Local) }

// WithHosts runs one if there is a single host. Otherwise it runs several, with a client for each host.
func WithHosts(one RunE, several func(ctx context.Context, all []*supervisor.Client, args []string) error) RunE {
	return func(cmd *cobra.Command, args []string) error {
		hosts := hostsOf(cmd.Context())
		if len(hosts) == 1 {
			return one(cmd, args)
		}
		var all []*supervisor.Client
		for _, host := range hosts {
			c, err := NewClient(host, true)
			if err != nil {
				return exit.WithCode(err, exit.CodeFailure)
			}
			defer c.Close()
			all = append(all, c)
		}
		return exit.WithCode(several(cmd.Context(), all, args), exit.CodeFailure)
	}
}

// HostFailure reports the error of one of several hosts. It returns an error that prints nothing more.
func HostFailure(host string, err error) error {
	if !strings.Contains(err.Error(), host) {
		err = hint.With(errors.New(host+": "+err.Error()), "%s", hint.Of(err))
	}
	exit.Error{Err: err}.Report(os.Stderr)
	return exit.Error{Code: exit.CodeFailure}
}

// An Answer is what one of several hosts said.
type Answer[T any] struct {
	Host string
	// Index is the host's position in the list that was asked.
	Index int
	Value T
	Err   error
}

// AskHosts asks all hosts at once. It shows the prompt answers together, in the order of the hosts,
// and it shows each slow answer when it arrives.
func AskHosts[T any](
	ctx context.Context,
	all []*supervisor.Client,
	ask func(context.Context, *supervisor.Client) (T, error),
	show func([]Answer[T]) error,
) (failed error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answers := make(chan Answer[T], len(all))
	for i, c := range all {
		go func() {
			value, err := ask(ctx, c)
			if err != nil && ctx.Err() != nil {
				err = fmt.Errorf("the supervisor on %s did not answer in time", HostOf(c))
			}
			answers <- Answer[T]{Host: HostOf(c), Index: i, Value: value, Err: err}
		}()
	}
	for left := len(all); left > 0; {
		batch := nextBatch(answers, left)
		left -= len(batch)
		slices.SortFunc(batch, func(a, b Answer[T]) int { return a.Index - b.Index })
		if err := show(batch); err != nil {
			return err
		}
		for _, a := range batch {
			if a.Err != nil {
				failed = HostFailure(a.Host, a.Err)
			}
		}
	}
	return failed
}

// nextBatch waits for one answer, and adds those that follow within batchWindow, up to limit in all.
func nextBatch[T any](answers <-chan T, limit int) []T {
	batch := []T{<-answers}
	deadline := time.After(batchWindow)
	for len(batch) < limit {
		select {
		case a := <-answers:
			batch = append(batch, a)
		case <-deadline:
			return batch
		}
	}
	return batch
}
