package herdr

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/adapters"
)

// workspaceLabel names the workspace whose tabs are belay's panes.
const workspaceLabel = "belay agents"

type workspaceParams struct {
	Label string `json:"label"`
	Cwd   string `json:"cwd"`
}

// layoutParams makes a tab in a workspace, or in place of another tab.
type layoutParams struct {
	WorkspaceID string     `json:"workspace_id,omitempty"`
	TabID       string     `json:"tab_id,omitempty"`
	TabLabel    string     `json:"tab_label,omitempty"`
	Root        layoutPane `json:"root"`
}

type layoutPane struct {
	Type    string            `json:"type"`
	Label   string            `json:"label"`
	Cwd     string            `json:"cwd"`
	Command []string          `json:"command"`
	Env     map[string]string `json:"env"`
}

// Open adds a tab to belay's workspace, without taking the focus. herdr
// chooses the pane's size.
func (a *Adapter) Open(ctx context.Context, spec adapters.Spec) (adapters.Pane, error) {
	p, err := a.open(ctx, spec)
	if err != nil {
		return adapters.Pane{}, fmt.Errorf("cannot open a herdr pane: %w", err)
	}
	return p, nil
}

func (a *Adapter) open(ctx context.Context, spec adapters.Spec) (adapters.Pane, error) {
	if spec.ID == "" || len(spec.Argv) == 0 { // with no command, herdr would start a shell
		return adapters.Pane{}, errors.New("it needs an ID and a command")
	}
	locator, err := a.launch(ctx, layoutParams{TabLabel: spec.Title, Root: layoutPane{
		Type: "pane", Label: paneLabel(spec.ID), Cwd: "/", Command: spec.Argv,
		Env: map[string]string{markVariable: spec.ID},
	}})
	if err != nil {
		return adapters.Pane{}, err
	}
	return a.handle(ctx, spec.ID, locator)
}

func (a *Adapter) launch(ctx context.Context, layout layoutParams) (locator string, err error) {
	select {
	case a.opening <- struct{}{}:
		defer func() { <-a.opening }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	var list struct {
		Workspaces []struct {
			ID    string `json:"workspace_id"`
			Label string `json:"label"`
		}
	}
	server, err := a.callServer(ctx, "workspace.list", noParams{}, &list)
	if err != nil {
		return "", err
	}
	for _, w := range list.Workspaces {
		if w.Label != workspaceLabel {
			continue
		}
		a.markRestored(ctx, server, w.ID)
		layout.WorkspaceID = w.ID
		// A workspace goes with its last pane, which may be just now.
		locator, err := a.apply(ctx, layout)
		if !hasCode(err, "workspace_not_found") {
			return locator, err
		}
	}
	return a.launchFirst(ctx, layout)
}

// launchFirst makes the workspace, and puts the pane in place of the shell that comes with it.
func (a *Adapter) launchFirst(ctx context.Context, layout layoutParams) (locator string, err error) {
	var created struct {
		Shell struct {
			target
			TabID string `json:"tab_id"`
		} `json:"root_pane"`
	}
	if err := a.call(ctx, "workspace.create", workspaceParams{Label: workspaceLabel, Cwd: "/"}, &created); err != nil {
		return "", err
	}
	layout.WorkspaceID, layout.TabID = "", created.Shell.TabID
	locator, err = a.apply(ctx, layout)
	if err != nil {
		_ = a.call(context.WithoutCancel(ctx), "pane.close", created.Shell.target, nil)
	}
	return locator, err
}

func (a *Adapter) apply(ctx context.Context, layout layoutParams) (locator string, err error) {
	var result struct {
		Layout struct{ Root target }
	}
	err = a.call(ctx, "layout.apply", layout, &result)
	return result.Layout.Root.PaneID, err
}
