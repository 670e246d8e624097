package controller

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/participant"
)

// callHub serves one of the pod's requests to the hub, which checks the agent's own token.
func (p *pod) callHub(ctx context.Context, call podlink.HubRequest) (podlink.HubReply, error) {
	request, err := http.NewRequestWithContext(ctx, call.Method, "http://hub"+call.URI, bytes.NewReader(call.Body))
	if err != nil {
		return podlink.HubReply{}, err
	}
	path := request.URL.Path
	if strings.HasPrefix(path, "/v1/owners") || path == "/v1/agents/enroll" {
		return podlink.HubReply{}, errors.New("a pod cannot act as the hub's owner")
	}
	if call.Header != nil {
		request.Header = call.Header
	}
	reply := &hubReply{header: http.Header{}}
	if path != "/v1/sessions" {
		p.c.Hub.ServeHTTP(reply, request)
		return reply.result(), nil
	}
	// No session begins once the lease is withdrawn, or outlasts a withdrawal that overtakes its start.
	err = p.write(func() error {
		if p.isRevoked() {
			return errOver
		}
		p.c.Hub.ServeHTTP(reply, request)
		if p.isRevoked() {
			return cmp.Or(p.endSessions(), errOver)
		}
		return nil
	})
	return reply.result(), err
}

// endSessions ends whatever session the agent has. It must not be called once the agent may have a later run.
func (p *pod) endSessions() error {
	id, err := participant.LoadIdentity(p.run.Dir.Agent().Identity())
	if err != nil {
		return err
	}
	return p.c.Hub.EndSessionsOf(p.c.Life.Context(), id.AgentID, string(participant.HostEnded))
}

// A hubReply is an http.ResponseWriter that keeps the response.
type hubReply struct {
	bytes.Buffer
	status int
	header http.Header
}

func (r *hubReply) Header() http.Header    { return r.header }
func (r *hubReply) WriteHeader(status int) { r.status = cmp.Or(r.status, status) }

func (r *hubReply) result() podlink.HubReply {
	return podlink.HubReply{Status: cmp.Or(r.status, http.StatusOK), Header: r.header, Body: r.Bytes()}
}
