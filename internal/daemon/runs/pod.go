package runs

import (
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// Pod is what a controller knows of the pod that a run is in.
type Pod struct {
	Name, Node string
	// Trouble is a word for what is wrong with the pod, and Why a sentence.
	Trouble, Why string
	// Silent means that the pod has missed renewals of its lease, so that the run's facts may be out of date.
	Silent bool
}

// InPod reports whether the run is in a pod of a cluster.
func (r *Run) InPod() bool { return r.Recipe.Pod != nil }

// SetPod records what is known of the run's pod.
func (r *Run) SetPod(p Pod) {
	r.update(func(s *State) { s.Pod = p })
}

// JoinFromPod takes conn as the connection to the run's keeper. The caller has checked who is at its other end.
func (r *Run) JoinFromPod(conn *rpc.Conn) {
	r.update(func(s *State) {
		if !s.CleanedUp() {
			s.Keeper = conn
		}
	})
}

// fromPod returns facts that a pod gave, as a controller may use them. They keep the identity that the run had before,
// and name no process, since that would be taken for a process of this machine.
func fromPod(f, before run.Facts) run.Facts {
	if before.RunID != "" {
		f.Name, f.Generation, f.RunID = before.Name, before.Generation, before.RunID
		f.Team, f.Manager = before.Team, before.Manager
		f.Private = before.Private
		f.Created = before.Created
	}
	f.Keeper = proc.ID{}
	f.Tree = run.Tree{}
	f.PID, f.KeeperPID, f.InitPID, f.ServerPID = 0, 0, 0, 0
	if f.Opened != nil {
		f.Opened = &run.Opened{Pane: f.Opened.Pane}
	}
	return f
}

// describe adds the pod to the status of its run.
func (p Pod) describe(st *run.Status) {
	st.Pod, st.Node, st.PodTrouble = p.Name, p.Node, p.Why
	switch {
	case p.Silent && st.State.Booted():
		st.State = lifecycle.Unknown
		st.Detail = p.Trouble
		st.Inferred = false
	case p.Trouble != "" && !st.State.Booted():
		st.Detail = p.Trouble
	}
}
