package podlink

import (
	"net/http"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// What a pod asks of the controller. All can be repeated. It also calls api.AsAgent and api.AgentsMemory.
const (
	// Renew grants the lease, and answers with its length. It is the first call on each connection.
	Renew rpc.Method[rpc.None, time.Duration] = "pod.renew"
	// TakeOrder returns what the pod is to run.
	TakeOrder rpc.Method[rpc.None, Order] = "pod.order"
	// GetProject offers a pack with the history of the commits that the order's clone starts from.
	GetProject rpc.Method[rpc.None, api.FileID] = "pod.project"
	// GetKept offers the KeptFile of an earlier run, or answers with no ID.
	GetKept rpc.Method[rpc.None, api.FileID] = "pod.kept"
	// Append adds to the trace or the recording, and answers with the file's size. It adds nothing unless the file
	// ends at the Piece's offset.
	Append rpc.Method[Piece, int64] = "pod.append"
	// Store replaces one of the run's other files.
	Store rpc.Method[File, rpc.None] = "pod.store"
	// PutWork checks a pack, and adds it to the project's repository.
	PutWork rpc.Method[Work, rpc.None] = "pod.work"
	// Report has the run's status worked out from the trace so far. The files that it speaks of have been sent.
	Report rpc.Method[rpc.None, rpc.None] = "pod.report"
	// Show notifies the controller of a new screen.
	Show rpc.Method[api.ScreenUpdate, rpc.None] = "pod.show"
	// CallHub carries one request to the hub.
	CallHub rpc.Method[HubRequest, HubReply] = "pod.hub"
	// Finish says that the run is over, and that all of it has been sent.
	Finish rpc.Method[Farewell, rpc.None] = "pod.finish"
)

// ErrRefused means that the controller will never grant this pod a lease again.
const ErrRefused rpc.Code = "lease_refused"

// KeptFile is the name, in a run's folder, of an archive of what the agent's next run needs of this one: its place in
// its inbox, and its conversation. The controller only stores it.
const KeptFile = "kept.tar.gz"

// An Order is what a pod is to run.
type Order struct {
	api.PlacedRun
	// Identity holds the files of the agent's identity on the hub, by name.
	Identity map[string][]byte `json:"identity"`
	// Shallow lists the commits of the project whose parents the controller lacks.
	Shallow []string `json:"shallow,omitempty"`
}

// A Piece continues a file that only grows. Path is from the run's folder.
type Piece struct {
	Path   string `json:"path"`
	Offset int64  `json:"offset"`
	Data   []byte `json:"data"`
}

// A File is the whole content of a file. Path is from the run's folder.
type File struct {
	Path    string     `json:"path"`
	Content api.FileID `json:"content"`
}

// Work is a pack that completes the history of the agent's latest commit.
type Work struct {
	run.Work
	Pack api.FileID `json:"pack"`
}

// A HubRequest is an HTTP request, and URI its path and query.
type HubRequest struct {
	Method string      `json:"method"`
	URI    string      `json:"uri"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
}

// A HubReply is an HTTP response.
type HubReply struct {
	Status int         `json:"status"`
	Header http.Header `json:"header"`
	Body   []byte      `json:"body"`
}

// A Farewell is a pod's last word.
type Farewell struct {
	// Unstarted is set if the run got no trace in the pod, and says why.
	Unstarted *run.Ended `json:"unstarted,omitempty"`
	// Files goes into the closing receipt.
	Files receipt.Files `json:"files"`
	// Last is the run's last screen, which Show may have had no time for.
	Last api.ScreenUpdate `json:"last,omitzero"`
	// Missing, if set, says what the controller has refused or could not store.
	Missing string `json:"missing,omitempty"`
}
