package holder

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
)

const (
	// maxHubRequest is above the hub's own limit.
	maxHubRequest = 8 << 20
	// linkPatience is how long a call to the hub waits for the link to come back.
	linkPatience = 5 * time.Second
)

// upstream carries the agent's calls to the controller. It implements server.Upstream.
type upstream struct{ link *podlink.Client }

// ServeHTTP passes a request on to the hub. Without an answer it hangs up, as a hub that has gone would.
func (u upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxHubRequest))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	waiting, cancel := context.WithTimeout(r.Context(), linkPatience)
	defer cancel()
	conn, err := u.link.Await(waiting)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	request := podlink.HubRequest{Method: r.Method, URI: r.URL.RequestURI(), Header: r.Header, Body: body}
	reply, err := podlink.CallHub.Call(r.Context(), conn, request)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.Status)
	_, _ = w.Write(reply.Body) // the keeper has gone
}

// Memory repeats only a request that reads.
func (u upstream) Memory(ctx context.Context, r api.MemoryRequest) (answer json.RawMessage, err error) {
	asked := false
	err = u.link.Do(ctx, func(conn *rpc.Conn) error {
		if asked && !memory.Reads(r) {
			return errors.New("the link to the controller was lost, and it may have been done: look before you repeat it")
		}
		asked = true
		answer, err = api.AgentsMemory.Call(ctx, conn, api.MemoryParams{MemoryRequest: r})
		return err
	})
	return answer, err
}

func (u upstream) AsAgent(ctx context.Context, call api.AgentCall) (answer json.RawMessage, err error) {
	err = u.link.Do(ctx, func(conn *rpc.Conn) error {
		answer, err = api.AsAgent.Call(ctx, conn, call)
		return err
	})
	return answer, err
}
