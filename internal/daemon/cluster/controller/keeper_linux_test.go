package controller

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/trace"
	"github.com/belay/belay/policies"
)

const firstSegment = "trace-000001.jsonl"

// A simKeeper is a pod without an agent. It makes a holder's calls, on the real link, when it is told to.
type simKeeper struct {
	ctx    context.Context
	ticket podlink.Ticket
	holder string
	conn   *rpc.Conn
	// stops gets the controller's orders to stop.
	stops chan api.StopParams

	order   podlink.Order
	session olimpyx.Begun
	facts   run.Facts
	screen  api.ScreenUpdate
	// size and last describe the trace so far.
	size int64
	last string
}

func (r *rig) keeperOf(st run.Status) *simKeeper {
	return &simKeeper{
		ctx: r.t.Context(), ticket: r.keys.Ticket(r.address, st.Pod), holder: rand.Text(), stops: make(chan api.StopParams, 8),
	}
}

// running spawns an agent, and returns its keeper once that has a session.
func (r *rig) running(q api.PodRequest) *simKeeper {
	r.t.Helper()
	k := r.keeperOf(r.spawn(q))
	if err := k.boot(); err != nil {
		r.t.Fatal(err)
	}
	return k
}

func (k *simKeeper) dial() error {
	socket, err := k.ticket.Dial(k.ctx, k.holder)
	if err != nil {
		return err
	}
	h := rpc.Handlers{}
	api.KeeperStop.Handle(h, func(_ context.Context, p api.StopParams) (rpc.None, error) {
		k.stops <- p
		return rpc.None{}, nil
	})
	k.conn = rpc.NewConn(socket, h)
	context.AfterFunc(k.ctx, k.conn.Close)
	return k.renew()
}

func (k *simKeeper) renew() error {
	_, err := podlink.Renew.Call(k.ctx, k.conn, rpc.None{})
	return err
}

func (k *simKeeper) store(name string, content []byte) error {
	id, err := transfer.Upload(k.ctx, k.conn, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
	if err == nil {
		_, err = podlink.Store.Call(k.ctx, k.conn, podlink.File{Path: name, Content: id})
	}
	return err
}

func (k *simKeeper) boot() (err error) {
	if err := k.dial(); err != nil {
		return err
	}
	if k.order, err = podlink.TakeOrder.Call(k.ctx, k.conn, rpc.None{}); err != nil {
		return err
	}
	recipe, err := json.Marshal(k.order.Recipe)
	first := k.order.First
	first.Recipe = fmt.Sprintf("%x", sha256.Sum256(recipe))
	if err := errors.Join(err, k.store("recipe.json", recipe), k.record(first), k.begin()); err != nil {
		return err
	}
	session := run.Session{ID: k.session.SessionID, State: run.SessionOpen}
	return k.record(
		run.KeeperStarted{RecordsTurns: true}, sandboxed, session, run.Launched{}, run.Observed{State: lifecycle.Idle})
}

// record continues the trace, and then reports the facts.
func (k *simKeeper) record(events ...run.Event) error {
	var lines bytes.Buffer
	for _, e := range events {
		now := time.Now().UTC()
		data, err := json.Marshal(e)
		if err := errors.Join(err, k.facts.Add(e, now)); err != nil {
			return err
		}
		line, err := json.Marshal(trace.Record{
			V: trace.Version, Seq: uint64(k.facts.Events), Time: now, Prev: k.last, Kind: run.KindOf(e), Data: data,
		})
		if err != nil {
			return err
		}
		k.last = fmt.Sprintf("%x", sha256.Sum256(line))
		lines.Write(append(line, '\n'))
	}
	size, err := podlink.Append.Call(k.ctx, k.conn, podlink.Piece{Path: firstSegment, Offset: k.size, Data: lines.Bytes()})
	if err != nil {
		return err
	}
	k.size = size
	_, err = podlink.Report.Call(k.ctx, k.conn, rpc.None{})
	return err
}

func (k *simKeeper) hub(path, token string, body, answer any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	header := http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Idempotency-Key": {rand.Text()}}
	reply, err := podlink.CallHub.Call(k.ctx, k.conn, podlink.HubRequest{Method: http.MethodPost, URI: path, Header: header, Body: text})
	if err != nil {
		return err
	}
	if reply.Status/100 != 2 {
		return fmt.Errorf("the hub answered %d: %s", reply.Status, reply.Body)
	}
	return json.Unmarshal(reply.Body, &olimpyx.Reply[any]{Data: answer})
}

func (k *simKeeper) begin() error {
	var config olimpyx.Config
	if err := json.Unmarshal(k.order.Identity[olimpyx.ConfigFile], &config); err != nil {
		return err
	}
	body := olimpyx.Begin{InstallationID: config.InstallationID, Host: olimpyx.Host{Kind: "other"}, PersonaRevision: 1}
	return k.hub("/v1/sessions", string(k.order.Identity[olimpyx.CredentialFile]), body, &k.session)
}

func (k *simKeeper) heartbeat() error {
	body := olimpyx.Heartbeat{ObservedAt: olimpyx.Time(time.Now())}
	return k.hub("/v1/sessions/"+k.session.SessionID+"/heartbeat", *k.session.Token, body, nil)
}

func (k *simKeeper) finish(end run.Ended) error {
	if err := k.record(end); err != nil {
		return err
	}
	_, err := podlink.Finish.Call(k.ctx, k.conn, podlink.Farewell{Last: k.screen})
	if errors.Is(err, rpc.ErrLost) { // the controller may hang up first
		return nil
	}
	return err
}

var sandboxed = run.Sandboxed{Report: run.SandboxReport{Level: policies.Landlock}}

var exited = run.Ended{Reason: lifecycle.Exited, ExitCode: new(0), TreeGone: true}
