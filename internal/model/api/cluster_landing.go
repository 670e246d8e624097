package api

import (
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
)

// What a client asks of a controller in order to land a pod's work in its own repository. All can be repeated.
const (
	// NameKeys returns the name that PutKeys would, and stores nothing.
	NameKeys rpc.Method[map[string]string, string] = "cluster.keys.name"
	// GetPodWork returns the latest work that the controller has of an agent.
	GetPodWork rpc.Method[string, PodWork] = "cluster.work"
	// PodOrigins lists the commits that an agent's work started from: its base, and then the work that it needs.
	PodOrigins rpc.Method[string, []WorkOrigin] = "cluster.work.origins"
	// PodOwner finds another agent whose work has been at one of some commits. It prefers one that is governed.
	PodOwner rpc.Method[OwnerQuery, WorkOrigin] = "cluster.work.owner"
	// LendCommit lets an agent's clone read a commit that has been sent for its project, now and in later pods.
	// The controller asks the same of a live pod.
	LendCommit rpc.Method[Loan, rpc.None] = "cluster.lend"
	// RecordLanding has an agent's status and report show that its work has landed.
	RecordLanding rpc.Method[PodLanding, rpc.None] = "cluster.landed"
)

// PodWork is an agent's latest work, which is zero if it has none.
type PodWork struct {
	Work run.Work `json:"work"`
	// Launch and Project are those of its current run's [spec.Pod].
	Launch  string `json:"launch,omitempty"`
	Project string `json:"project,omitempty"`
}

// A WorkOrigin is a commit that some work started from.
type WorkOrigin struct {
	Commit string `json:"commit"`
	// Owner is the other agent whose work it is, if any. Governed means that a policy has rules for landing that.
	Owner    string `json:"owner,omitempty"`
	Governed bool   `json:"governed,omitempty"`
}

// An OwnerQuery asks whose work some commits are, other than that of the agent Except.
type OwnerQuery struct {
	Except  string   `json:"except"`
	Commits []string `json:"commits"`
}

// A Loan is the head of one of the operator's branches, for an agent to merge.
type Loan struct {
	Name   string `json:"name"`
	Branch string `json:"branch"`
	Commit string `json:"commit"`
}

// A PodLanding is a landing that the operator's machine has made.
type PodLanding struct {
	Name   string     `json:"name"`
	Landed run.Landed `json:"landed"`
	// Statement is nil if the work had reached the branch in another way.
	Statement *evidence.Envelope `json:"statement,omitempty"`
}
