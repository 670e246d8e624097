package api

import (
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// The arguments that start belay's executable as one of the processes of a cluster.
const (
	ControllerCommand = "__controller"
	// PodCommand is the first process of an agent's pod. It starts HolderCommand.
	PodCommand    = "__pod"
	HolderCommand = "__holder"
)

// What a client asks of a cluster's controller, beside all that it can ask of a supervisor. All can be repeated,
// but a FileID lasts only as long as its connection, and for one use.
const (
	ClusterInfo rpc.Method[rpc.None, Cluster] = "cluster.info"
	// PutKeys stores the values of variables as a Kubernetes Secret, and returns its name.
	PutKeys rpc.Method[map[string]string, string] = "cluster.keys"
	// ProjectCommits lists the latest commits that were sent for a project, each with all of its history.
	ProjectCommits rpc.Method[string, []string] = "cluster.project.commits"
	// PutProject checks a pack, and adds it to a project's repository.
	PutProject rpc.Method[ProjectPack, rpc.None] = "cluster.project.put"
	// PreparePod returns the settings that Spawn, or the queue, takes for an agent in a pod. It starts nothing.
	PreparePod rpc.Method[PodRequest, spec.Resolved] = "cluster.prepare"
	// PodSettings returns the settings that an agent's current run was started from.
	PodSettings rpc.Method[Target, spec.Resolved] = "cluster.settings"
	// RenewTether says that the command which a [spec.Pod]'s Tether stands for is alive.
	RenewTether rpc.Method[string, rpc.None] = "cluster.tether"
	// PackProject offers a pack of a project's objects.
	PackProject rpc.Method[PackRequest, FileID] = "cluster.project.pack"
	// PackRuns offers a gzipped tar of an agent's run folders, with the paths that they have in a state directory.
	PackRuns rpc.Method[string, FileID] = "cluster.runs.pack"
	// PodDiff asks the pod of a live run for what the run has changed up to now.
	PodDiff rpc.Method[DiffRequest, run.Diff] = "cluster.diff"

	// PutChunk adds to a file that a later call names, and GetChunk reads one that a call has offered.
	// GetChunk answers with no data at the end of the file.
	PutChunk rpc.Method[Chunk, rpc.None] = "cluster.chunk.put"
	GetChunk rpc.Method[FileID, []byte]  = "cluster.chunk.get"
)

// Cluster describes a controller.
type Cluster struct {
	Namespace string        `json:"namespace"`
	Lease     time.Duration `json:"lease_ns"`
	// PublicKey verifies the receipts of its runs.
	PublicKey evidence.PublicKey `json:"public_key"`
	// APICalls counts its requests to the Kubernetes API since it started.
	APICalls int64 `json:"api_calls"`
	// APIError says why it cannot watch its pods at present.
	APIError string `json:"api_error,omitempty"`
}

// A FileID names a file that is on its way over one connection.
type FileID string

// A Chunk is the next part of a file. The sender chooses the file's ID.
type Chunk struct {
	File FileID `json:"file"`
	Data []byte `json:"data"`
}

// A ProjectPack is a git pack that completes the history of a commit.
type ProjectPack struct {
	// Project is a name that the client chooses for its repository, by the rules for an agent's name.
	Project string `json:"project"`
	Commit  string `json:"commit"`
	Pack    FileID `json:"pack"`
	// Shallow lists the commits whose parents the client lacks.
	Shallow []string `json:"shallow,omitempty"`
}

// A PackRequest asks for the history of a commit, without that of the commits in Have.
type PackRequest struct {
	Project string   `json:"project"`
	Commit  string   `json:"commit"`
	Have    []string `json:"have,omitempty"`
}

// A PlacedRun is what a controller has decided of a run before its pod starts.
type PlacedRun struct {
	Recipe spec.Resolved `json:"recipe"`
	// First is the part of the run's first event that does not depend on the pod.
	First    run.Created    `json:"first"`
	FollowUp *spec.FollowUp `json:"follow_up,omitempty"`
}

// A PodRequest describes an agent for a cluster.
type PodRequest struct {
	// Pod's Request must have Rules, and no value in Env.
	spec.Pod
	// Clone is set if there is a Project. Its Repo is the path on the client, and it needs a Commit.
	Clone *spec.Clone `json:"clone,omitempty"`
}
