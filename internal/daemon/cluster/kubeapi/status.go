package kubeapi

import "time"

// A Phase is the coarse state of a pod.
type Phase string

// The phases of a pod. The pods of a dead node stay Running.
const (
	Pending   Phase = "Pending"
	Running   Phase = "Running"
	Succeeded Phase = "Succeeded"
	Failed    Phase = "Failed"
)

// PodStatus is what the scheduler, the kubelet and the controllers have last said of a pod.
type PodStatus struct {
	Phase      Phase             `json:"phase,omitempty"`
	Reason     string            `json:"reason,omitempty"`
	Message    string            `json:"message,omitempty"`
	IP         string            `json:"podIP,omitempty"`
	Conditions []Condition       `json:"conditions,omitempty"`
	Containers []ContainerStatus `json:"containerStatuses,omitempty"`
}

// A Condition is one fact about a pod. Its Status is True, False or Unknown.
type Condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Condition returns the condition of a type, or the zero value.
func (s PodStatus) Condition(kind string) Condition {
	for _, c := range s.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return Condition{}
}

// ContainerStatus is the state of one container.
type ContainerStatus struct {
	Name    string         `json:"name"`
	ImageID string         `json:"imageID,omitempty"`
	Ready   bool           `json:"ready"`
	State   ContainerState `json:"state"`
	Last    ContainerState `json:"lastState"`
}

// In a ContainerState, at most one field is set.
type ContainerState struct {
	Waiting    *Waiting    `json:"waiting,omitempty"`
	Running    *Started    `json:"running,omitempty"`
	Terminated *Terminated `json:"terminated,omitempty"`
}

// Waiting says why a container has not started.
type Waiting struct {
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Started says since when a container runs.
type Started struct {
	At time.Time `json:"startedAt,omitzero"`
}

// Terminated says how a container ended.
type Terminated struct {
	ExitCode int       `json:"exitCode"`
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"message,omitempty"`
	At       time.Time `json:"finishedAt,omitzero"`
}
