package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/daemon/report"
	"github.com/belay/belay/supervisor"
)

// together is how long the first host's answer waits for others, to be printed with them.
const together = time.Second

// answerTimeout bounds the wait for one of several hosts whose login works but whose supervisor does not.
const answerTimeout = 30 * time.Second

func hostOf(c *supervisor.Client) string { return cmp.Or(c.Host(), remote.Local) }

// An answer is what one of several hosts said.
type answer[T any] struct {
	host  string
	place int
	value T
	err   error
}

// askHosts asks all at once. It shows those that answer promptly together, in their order, and each slow one when it does.
func askHosts[T any](ctx context.Context, all []*supervisor.Client, ask func(context.Context, *supervisor.Client) (T, error), show func([]answer[T]) error) (failed error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	answers := make(chan answer[T], len(all))
	for i, c := range all {
		go func() {
			value, err := ask(ctx, c)
			if err != nil && ctx.Err() != nil {
				err = fmt.Errorf("the supervisor on %s did not answer in time", hostOf(c))
			}
			answers <- answer[T]{hostOf(c), i, value, err}
		}()
	}
	for left := len(all); left > 0; {
		batch := []answer[T]{<-answers}
		for due := time.After(together); due != nil && len(batch) < left; {
			select {
			case a := <-answers:
				batch = append(batch, a)
			case <-due:
				due = nil
			}
		}
		left -= len(batch)
		slices.SortFunc(batch, func(a, b answer[T]) int { return a.place - b.place })
		if err := show(batch); err != nil {
			return err
		}
		for _, a := range batch {
			if a.err != nil {
				failed = hostFailure(a.host, a.err)
			}
		}
	}
	return failed
}

// hostReport is what status --json says of one of several hosts.
type hostReport struct {
	Host          string `json:"host"`
	Reachable     bool   `json:"reachable"`
	SupervisorPID int    `json:"supervisor_pid,omitempty"`
	Error         string `json:"error,omitempty"`
	Hint          string `json:"hint,omitempty"`
}

type hostedStatus struct {
	Host string `json:"host"`
	supervisor.Status
}

func statusOfHosts(ctx context.Context, all []*supervisor.Client, args []string, asJSON bool) error {
	if len(args) > 0 {
		return hint.With(usage("status NAME acts on one host"), "name one with --host")
	}
	overview := struct {
		SupervisorPID int            `json:"supervisor_pid"`
		Agents        []hostedStatus `json:"agents"`
		Hosts         []hostReport   `json:"hosts"`
	}{Agents: []hostedStatus{}, Hosts: make([]hostReport, len(all))}
	w, headed := newTable(), false
	failed := askHosts(ctx, all, func(ctx context.Context, c *supervisor.Client) (supervisor.Overview, error) {
		return c.Status(ctx, supervisor.Target{})
	}, func(batch []answer[supervisor.Overview]) error {
		for _, a := range batch {
			h := hostReport{Host: a.host, Reachable: a.err == nil, SupervisorPID: a.value.SupervisorPID, Hint: hint.Of(a.err)}
			for _, st := range a.value.Agents {
				overview.Agents = append(overview.Agents, hostedStatus{a.host, st})
			}
			var table strings.Builder
			if printAgents(&table, a.value.Agents); a.err != nil {
				h.Error = a.err.Error()
				table.WriteString(noRow(table.String(), "unreachable"))
			}
			if overview.Hosts[a.place] = h; asJSON {
				continue
			}
			head, rows, _ := strings.Cut(table.String(), "\n")
			if !headed {
				fmt.Fprintln(w, "HOST\t"+head)
			}
			headed = true
			for row := range strings.Lines(cmp.Or(rows, noRow(head, "no agents"))) {
				row = strings.TrimSuffix(row, "\n")
				fmt.Fprintln(w, a.host+"\t"+scrub.Text(row)+strings.Repeat("\t", strings.Count(head, "\t")-strings.Count(row, "\t")))
			}
		}
		return w.Flush()
	})
	if asJSON {
		return cmp.Or(printJSON(overview), failed)
	}
	return failed
}

// noRow stands in for the agents of a table with this head, and says why in the column of states.
func noRow(head, why string) string {
	before, _, _ := strings.Cut(head, "STATE")
	return strings.Repeat("-\t", strings.Count(before, "\t")) + why + "\t\n"
}

// The kinds of the events that say that a host which is being followed has gone, and is back.
const (
	unreachable = "unreachable"
	reachable   = "reachable"
)

// reaching has a query outlast its host's absences, which become events.
func reaching(q supervisor.EventQuery, host string, each func(supervisor.Event) error) supervisor.EventQuery {
	q.Reached = func(err error) {
		e := supervisor.Event{Time: time.Now().UTC(), Host: host, Kind: reachable, Text: "reachable again"}
		if err != nil {
			e.Kind, e.Text = unreachable, "unreachable: "+scrub.Line(err.Error(), 400)
		}
		_ = each(e)
	}
	return q
}

func eventsOfHosts(ctx context.Context, all []*supervisor.Client, q supervisor.EventQuery, each func(supervisor.Event) error) (failed error) {
	from := func(c *supervisor.Client, each func(supervisor.Event) error) func(supervisor.Event) error {
		return func(e supervisor.Event) error {
			e.Host = hostOf(c)
			return each(e)
		}
	}
	if !q.Follow {
		return askHosts(ctx, all, func(ctx context.Context, c *supervisor.Client) (events []supervisor.Event, err error) {
			err = c.Events(ctx, q, from(c, func(e supervisor.Event) error {
				events = append(events, e)
				return nil
			}))
			return events, err
		}, func(batch []answer[[]supervisor.Event]) (err error) {
			var events []supervisor.Event
			for _, a := range batch {
				events = append(events, a.value...)
			}
			slices.SortStableFunc(events, func(a, b supervisor.Event) int { return a.Time.Compare(b.Time) })
			for i := 0; i < len(events) && err == nil; i++ {
				err = each(events[i])
			}
			return err
		})
	}
	var mu sync.Mutex
	inTurn := func(e supervisor.Event) error {
		mu.Lock()
		defer mu.Unlock()
		return each(e)
	}
	var followers sync.WaitGroup
	for _, c := range all {
		followers.Go(func() {
			if err := c.Events(ctx, reaching(q, hostOf(c), inTurn), from(c, inTurn)); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed = hostFailure(hostOf(c), err)
			}
		})
	}
	followers.Wait()
	return failed
}

// evidenceOfHosts names each run's host as the operator does.
func evidenceOfHosts(ctx context.Context, all []*supervisor.Client, q supervisor.RunQuery, teams map[string][]string) (runs []supervisor.Evidence, missed []report.Missed, failed error) {
	runs = []supervisor.Evidence{}
	failed = askHosts(ctx, all, func(ctx context.Context, c *supervisor.Client) ([]supervisor.Evidence, error) {
		return c.Evidence(ctx, q)
	}, func(batch []answer[[]supervisor.Evidence]) error {
		for _, a := range batch {
			if a.err != nil {
				missed = append(missed, report.Missed{Host: a.host, Error: scrub.Line(a.err.Error(), 400)})
			}
			for _, e := range a.value {
				if e.Launch.Host = a.host; teams[a.host] == nil || slices.Contains(teams[a.host], e.Status.Team) {
					runs = append(runs, e)
				}
			}
		}
		return nil
	})
	return runs, missed, failed
}
