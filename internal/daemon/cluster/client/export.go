package client

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/daemon/export"
	"github.com/belay/belay/internal/daemon/local"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

// fetchRuns copies the runs of some agents into a temporary folder, which reads as a state directory.
func (s *Service) fetchRuns(ctx context.Context, names ...string) (dir statedir.Dir, remove func(), err error) {
	// No agent can reach the state directory.
	temp, err := os.MkdirTemp(fspath.Real(string(s.dir)), "fetched-")
	if err != nil {
		return "", nil, err
	}
	remove = func() { _ = statedir.RemoveAll(temp) }
	for _, name := range names {
		err := s.transfer(ctx, func(conn *rpc.Conn) error {
			if err := errors.Join(spec.CheckName(name), ctx.Err()); err != nil {
				return err
			}
			if err := statedir.RemoveAll(string(statedir.Dir(temp).Agent(name))); err != nil {
				return err
			}
			return transfer.FetchRuns(ctx, conn, name, temp)
		})
		if err != nil {
			remove()
			return "", nil, err
		}
	}
	return statedir.Dir(temp), remove, nil
}

// An exportFolder implements service.Export.
type exportFolder struct {
	source *Service
	folder export.Folder
	key    sign.Key
}

// NewExport implements service.Evidence. This machine's key signs the export, and the controller's each receipt in it.
func (s *Service) NewExport(dir string) (service.Export, error) {
	folder, key, err := local.PrepareExport(s.dir, dir)
	if err != nil {
		return nil, err
	}
	return exportFolder{source: s, folder: folder, key: key}, nil
}

// Write still exports the outcomes if the runs cannot be fetched.
func (e exportFolder) Write(ctx context.Context, q api.RunQuery, outcomes []export.Outcome) error {
	all, gatherErr := e.source.Evidence(ctx, q)
	var names []string
	for _, r := range all {
		names = append(names, r.Status.Name)
	}
	fetched, remove, fetchErr := e.source.fetchRuns(ctx, slices.Compact(names)...)
	if fetchErr != nil {
		return errors.Join(gatherErr, fetchErr, e.folder.Write(ctx, os.DevNull, nil, outcomes, e.key))
	}
	defer remove()
	return errors.Join(gatherErr, e.folder.Write(ctx, fetched, all, outcomes, e.key))
}
