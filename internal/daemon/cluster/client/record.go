package client

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

const recordVersion = 1

// A record is this machine's own account of a launch. Others can write to the cluster, so the repository, the policy
// and the check of a landing come from here.
type record struct {
	Version int          `json:"version"`
	Project string       `json:"project"`
	Clone   spec.Clone   `json:"clone"`
	Checks  resolve.Spec `json:"checks"`
}

// folder returns where this machine keeps its files on an agent. It goes by the controller's key, since one cluster
// can have many names.
func (s *Service) folder(ctx context.Context, name string) (statedir.Agent, error) {
	if err := spec.CheckName(name); err != nil {
		return "", err
	}
	info, err := s.describe(ctx)
	return s.dir.OfCluster(fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, info.PublicKey))), name), err
}

func (s *Service) makeFolder(ctx context.Context, name string) (statedir.Agent, error) {
	folder, err := s.folder(ctx, name)
	if err == nil {
		err = s.dir.Make()
	}
	if err != nil {
		return "", err
	}
	return folder, os.MkdirAll(string(folder), 0o700)
}

// saveRecord returns the record's name.
func (s *Service) saveRecord(ctx context.Context, r record) (string, error) {
	folder, err := s.makeFolder(ctx, r.Checks.Name)
	if err != nil {
		return "", err
	}
	id := strings.ToLower(rand.Text())
	r.Version = recordVersion
	return id, atomicfile.WriteJSON(folder.PodLaunch(id), r)
}

// loadRecord returns nil for a launch that another machine has made.
func loadRecord(folder statedir.Agent, id string) (*record, error) {
	if spec.CheckName(id) != nil {
		return nil, nil //nolint:nilerr // this machine makes no such id
	}
	var r record
	switch err := atomicfile.ReadJSON(folder.PodLaunch(id), &r); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case r.Version != recordVersion:
		return nil, fmt.Errorf("%s is from another version of belay", folder.PodLaunch(id))
	}
	return &r, nil
}
