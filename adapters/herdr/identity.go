package herdr

import (
	"bytes"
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
	// labelPrefix and the Spec's ID make up a pane's label.
	labelPrefix = "belay-"
	// handoffWait is how long a call waits for a server while its pane's process lives on.
	handoffWait = 5 * time.Second
)

func paneLabel(id string) string { return labelPrefix + id }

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

// use makes calls on p where it is now, or returns ErrGone if no pane hosts its process.
// The check is repeated across a live handoff, and so are calls that herdr did not run.
func (a *Adapter) use(ctx context.Context, p adapters.Pane, calls func(at target) error) error {
	process, err := launched(p)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(handoffWait); process.Alive(); {
		at, err := a.locate(ctx, p)
		if errors.Is(err, adapters.ErrGone) {
			return err
		}
		if err == nil {
			err = calls(at)
			// A moved pane can lose its old id between the check and the call. Only locate can tell that it is gone.
			if !notRun(err) && !hasCode(err, "pane_not_found") {
				return err
			}
		}
		if errors.Is(err, errProtocol) || time.Now().After(deadline) {
			return err
		}
		if hungUp(p) { // so the server is dead, and no other will take over
			break
		}
		if !wait.Sleep(ctx, 50*time.Millisecond) {
			return ctx.Err()
		}
	}
	return adapters.ErrGone
}

// hungUp reports whether p's process has lost its terminal, which it keeps through a live handoff.
func hungUp(p adapters.Pane) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID))
	const terminal = 4 // the field, counted from after the command's name
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	return len(fields) > terminal && string(fields[terminal]) == "0"
}

// locate returns the pane that hosts p's process. A pane that the user moves to another workspace
// gets a new id, and herdr forgets the old one at a live handoff.
func (a *Adapter) locate(ctx context.Context, p adapters.Pane) (target, error) {
	at := target{a.memory.locator(p)}
	if here, err := a.hosts(ctx, at, p.PID); here || err != nil {
		return at, err
	}
	panes, err := a.list(ctx)
	if err != nil {
		return target{}, err
	}
	for _, candidate := range panes {
		// The user may have renamed it too, so only the panes of other runs are ruled out.
		if candidate.Label != paneLabel(p.ID) && strings.HasPrefix(candidate.Label, labelPrefix) {
			continue
		}
		here, err := a.hosts(ctx, candidate.target, p.PID)
		if err != nil {
			return target{}, err
		}
		if here {
			a.memory.moved.Store(p.ID, candidate.PaneID)
			return candidate.target, nil
		}
	}
	return target{}, adapters.ErrGone
}

func (a *Adapter) hosts(ctx context.Context, at target, pid int) (bool, error) {
	found, _, err := a.hosted(ctx, at.PaneID)
	if errors.Is(err, adapters.ErrGone) {
		return false, nil
	}
	return err == nil && found == pid, err
}

type listedPane struct {
	target
	WorkspaceID string `json:"workspace_id"`
	TabID       string `json:"tab_id"`
	Label       string `json:"label"`
}

func (a *Adapter) list(ctx context.Context) ([]listedPane, error) {
	var result struct{ Panes []listedPane }
	err := a.call(ctx, "pane.list", noParams{}, &result)
	return result.Panes, err
}

// find recovers the handle of a pane whose Open gave no answer.
func (a *Adapter) find(ctx context.Context, id string) (adapters.Pane, error) {
	panes, err := a.list(ctx)
	if err != nil && !noServer(err) {
		return adapters.Pane{}, err
	}
	for _, candidate := range panes {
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
	env, err := environment(p)
	return errors.Is(err, fs.ErrPermission) || slices.Contains(strings.Split(env, "\x00"), markVariable+"="+p.ID)
}

func environment(p adapters.Pane) (string, error) {
	env, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
	return string(env), err
}
