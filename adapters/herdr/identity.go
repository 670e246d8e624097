package herdr

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/wait"
)

const (
	// markVariable holds the Spec's ID in the launched process. herdr gives a
	// restored shell the pane's label, but not its environment.
	markVariable = "BELAY_PANE"
	// handoffWait is how long a call waits for a server while its pane's process lives on.
	handoffWait = 5 * time.Second
)

func paneLabel(id string) string { return "belay-" + id }

// handle describes the pane at locator, and the process that it hosts now.
func (a *Adapter) handle(ctx context.Context, id, locator string) (adapters.Pane, error) {
	pid, server, err := a.hosted(ctx, locator)
	if err != nil {
		return adapters.Pane{}, err
	}
	process, err := proc.Find(pid)
	if errors.Is(err, proc.ErrGone) {
		return adapters.Pane{}, adapters.ErrGone
	} else if err != nil {
		return adapters.Pane{}, err
	}
	return adapters.Pane{
		Version: 1, ID: id, Locator: locator, PID: pid, ServerPID: server, Portable: true,
		Data: map[string]string{"start": strconv.FormatUint(process.Start, 10), "boot": process.Boot},
	}, nil
}

// launched returns the process that handle found.
func launched(p adapters.Pane) (proc.ID, error) {
	start, err := strconv.ParseUint(p.Data["start"], 10, 64)
	if err != nil || p.Locator == "" {
		return proc.ID{}, errors.New("it is not a herdr pane")
	}
	return proc.ID{PID: p.PID, Start: start, Boot: p.Data["boot"]}, nil
}

func (a *Adapter) hosted(ctx context.Context, locator string) (pid, server int, err error) {
	var result struct {
		Info struct {
			PID int `json:"shell_pid"`
		} `json:"process_info"`
	}
	server, err = a.callServer(ctx, "pane.process_info", target{locator}, &result)
	if err == nil && result.Info.PID == 0 {
		err = errors.New("herdr does not tell which process the pane runs")
	}
	return result.Info.PID, server, err
}

// use makes a call on p, or returns ErrGone if p no longer hosts its process.
// The check is repeated across a live handoff; the call itself never is.
func (a *Adapter) use(ctx context.Context, p adapters.Pane, method string, params, result any) error {
	process, err := launched(p)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(handoffWait); process.Alive(); {
		pid, _, err := a.hosted(ctx, p.Locator)
		if err == nil && pid != p.PID {
			break
		}
		if err == nil {
			err = a.call(ctx, method, params, result)
			if !noServer(err) {
				return err
			}
		}
		if errors.Is(err, adapters.ErrGone) || time.Now().After(deadline) {
			return err
		}
		if !wait.Sleep(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
	return adapters.ErrGone
}

// find recovers the handle of a pane whose Open gave no answer.
func (a *Adapter) find(ctx context.Context, id string) (adapters.Pane, error) {
	var list struct {
		Panes []struct {
			target
			Label string `json:"label"`
		}
	}
	if err := a.call(ctx, "pane.list", noParams{}, &list); err != nil && !noServer(err) {
		return adapters.Pane{}, err
	}
	for _, candidate := range list.Panes {
		if candidate.Label != paneLabel(id) {
			continue
		}
		if p, err := a.handle(ctx, id, candidate.PaneID); err != nil || marked(p) {
			return p, err
		}
	}
	return adapters.Pane{}, adapters.ErrGone
}

// marked tells a launched process from a restored shell. One that hides its
// environment counts as launched, since a shell does not do that.
func marked(p adapters.Pane) bool {
	env, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
	return errors.Is(err, fs.ErrPermission) || slices.Contains(strings.Split(string(env), "\x00"), markVariable+"="+p.ID)
}
