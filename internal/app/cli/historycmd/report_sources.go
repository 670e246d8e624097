package historycmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/export"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/report"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/supervisor"
)

// evidenceOfHosts collects runs from several hosts, and labels each run with the operator's name for its host.
func evidenceOfHosts(
	ctx context.Context, all []*supervisor.Client, q supervisor.RunQuery, teams map[string][]string,
) (runs []supervisor.Evidence, missed []report.Missed, failed error) {
	runs = []supervisor.Evidence{}
	failed = command.AskHosts(ctx, all, func(ctx context.Context, c *supervisor.Client) ([]supervisor.Evidence, error) {
		return c.Evidence(ctx, q)
	}, func(batch []command.Answer[[]supervisor.Evidence]) error {
		for _, a := range batch {
			if a.Err != nil {
				missed = append(missed, report.Missed{Host: a.Host, Error: scrub.Line(a.Err.Error(), 400)})
			}
			for _, e := range a.Value {
				e.Launch.Host = a.Host
				if teams[a.Host] == nil || slices.Contains(teams[a.Host], e.Status.Team) {
					runs = append(runs, e)
				}
			}
		}
		return nil
	})
	return runs, missed, failed
}

// splitExports tells the names of agents from the paths of exports. An agent comes before a path of the same name.
func splitExports(args []string, remote bool) (names, paths []string) {
	for _, arg := range args {
		if isExport(arg, remote) {
			paths = append(paths, arg)
		} else {
			names = append(names, arg)
		}
	}
	return names, paths
}

func isExport(arg string, remote bool) bool {
	if spec.CheckName(arg) != nil {
		return strings.ContainsAny(arg, "/.") || fspath.MayExist(arg)
	}
	state, err := statedir.Default()
	isAgent := remote || err == nil && fspath.MayExist(string(state.Agent(arg)))
	return !isAgent && export.Holds(arg)
}

// readExports checks and reads exports. With keys, no other key may have signed them. One that fails its check is
// still returned, for the report to say so, and faults has its error.
func readExports(paths, keys []string, since time.Time) (sources []report.Source, faults, err error) {
	known, err := trusted(keys)
	if err != nil {
		return nil, nil, err
	}
	var required receipt.Trust
	if len(keys) > 0 {
		required = known
	}
	for _, path := range paths {
		if err := trust.Default().Check(path); err != nil {
			return nil, nil, err
		}
		s, err := export.Read(path, required)
		if err != nil {
			return nil, nil, err
		}
		s.KeyKnown = slices.Contains(known, s.Key)
		s.Runs = slices.DeleteFunc(s.Runs, func(e supervisor.Evidence) bool { return e.Until().Before(since) })
		sources = append(sources, s)
		if s.Fault != nil {
			faults = errors.Join(faults, fmt.Errorf("cannot trust %s: %w", path, s.Fault))
		} else if !s.KeyKnown {
			render.Say("%s is intact, but signed by a key that you did not give with --key: %s", path, s.Key)
		}
	}
	return sources, faults, nil
}
