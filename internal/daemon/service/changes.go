package service

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
)

// Changes yields the Overview now, and again after each change. A slow caller gets only the latest.
// It ends with no error after a shutdown, or when ctx ends.
func (d Direct) Changes(ctx context.Context) iter.Seq2[api.Overview, error] {
	return func(yield func(api.Overview, error) bool) {
		polling, cancel := context.WithCancel(ctx)
		latest := make(chan api.Overview, 1)
		var err error
		go func() {
			defer close(latest)
			err = d.pollChanges(polling, latest)
		}()
		defer func() {
			cancel()
			for range latest { // wait for the goroutine
			}
		}()
		for overview := range latest {
			if !yield(overview, nil) {
				return
			}
		}
		if err != nil && ctx.Err() == nil {
			yield(api.Overview{}, err)
		}
	}
}

// pollChanges keeps the newest Overview in latest. It always has a call open, so that it
// learns of a shutdown and starts no supervisor after one.
func (d Direct) pollChanges(ctx context.Context, latest chan api.Overview) error {
	var last api.Change
	var conn *rpc.Conn
	lost := 0
	for {
		var next api.Change
		var err error
		if conn == nil {
			conn, err = d.Connect(ctx, true)
		}
		if err == nil {
			next, err = api.NextChange.Call(ctx, conn, last.Revision)
		}
		switch {
		case err == nil:
			select {
			case <-latest:
			default:
			}
			latest <- next.Overview
			last = next
			lost = 0
		case !errors.Is(err, rpc.ErrLost) || lost == MaxReconnects:
			return err
		case last.ShuttingDown:
			return nil
		default:
			if conn != nil {
				conn.Close()
			}
			conn = nil
			lost++
			wait.Sleep(ctx, time.Duration(lost)*reconnectStep)
		}
	}
}
