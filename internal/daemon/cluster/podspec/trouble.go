package podspec

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
)

// The kinds of trouble that a pod can be in.
const (
	// Pending means that no node has taken the pod, or that its node has not yet started it.
	Pending     = "pending"
	ImagePull   = "image_pull"
	CannotStart = "cannot_start"
	Evicted     = "evicted"
	OutOfMemory = "out_of_memory"
	// NodeLost means that the node is silent, or came back without the container. The agent may still be running.
	NodeLost = "node_lost"
	Deleted  = "deleted"
	Crashed  = "crashed"
)

// maxMessage bounds what is quoted of Kubernetes' own words.
const maxMessage = 400

// unknownEnd is the kubelet's reason for a container that it cannot find. It makes up the exit code.
const unknownEnd = "ContainerStatusUnknown"

// Trouble returns the kind of trouble that a pod is in, and a clause that explains it. Both are empty for a pod that
// runs, or that has ended well.
func Trouble(pod kubeapi.Pod) (kind, why string) {
	for _, find := range []func(kubeapi.Pod) (string, string){disruption, failure, delay} {
		if kind, why = find(pod); kind != "" {
			return kind, scrub.Line(why, maxMessage)
		}
	}
	return "", ""
}

// Ended returns how belay's container ended, if the kubelet saw that happen. A pod's phase proves nothing, since the
// control plane also sets it, for a node that it cannot reach.
func Ended(pod kubeapi.Pod) (end kubeapi.Terminated, observed bool) {
	t := ownStatus(pod).State.Terminated
	if t == nil || t.Reason == unknownEnd || t.At.IsZero() {
		return kubeapi.Terminated{}, false
	}
	return *t, true
}

func ownStatus(pod kubeapi.Pod) kubeapi.ContainerStatus {
	for _, c := range pod.Status.Containers {
		if c.Name == ContainerName {
			return c
		}
	}
	return kubeapi.ContainerStatus{}
}

// disruption finds what was done to a pod from outside.
func disruption(pod kubeapi.Pod) (kind, why string) {
	node := "node " + pod.Spec.NodeName
	target := pod.Status.Condition("DisruptionTarget")
	end, _ := Ended(pod)
	switch {
	case end.Reason == "OOMKilled":
		return OutOfMemory, "its pod was killed for memory" + memoryLimit(pod)
	case pod.Status.Reason == "Evicted":
		return Evicted, "its pod was evicted from " + node + ": " + pod.Status.Message
	case target.Status != "True":
		return "", ""
	case target.Reason == "DeletionByPodGC":
		return NodeLost, "its pod was removed because " + node + " is gone"
	}
	return Evicted, "its pod was evicted from " + node + ": " + cmp.Or(target.Message, target.Reason)
}

func memoryLimit(pod kubeapi.Pod) string {
	for _, c := range pod.Spec.Containers {
		if limit := c.Resources.Limits["memory"]; c.Name == ContainerName && limit != "" {
			return "; the pod's limit is " + string(limit)
		}
	}
	return " by node " + pod.Spec.NodeName + "; the pod has no limit of its own"
}

// failure finds why a pod has ended, or seems to have.
func failure(pod kubeapi.Pod) (kind, why string) {
	node := "node " + pod.Spec.NodeName
	own := ownStatus(pod)
	end, ended := Ended(pod)
	switch {
	case !pod.Deleted.IsZero() && pod.Status.Phase != kubeapi.Succeeded:
		return Deleted, "its pod was deleted"
	case end.Reason == "StartError":
		return CannotStart, "its container cannot start: " + end.Message
	case end.Reason == "Unknown", !ended && own.State.Terminated != nil:
		return NodeLost, node + " has lost its container, as it does when it restarts"
	case ended && end.ExitCode != 0:
		return Crashed, exitWords(end)
	case !ended && pod.Status.Phase == kubeapi.Failed:
		return CannotStart, node + " refused its pod: " + cmp.Or(pod.Status.Message, pod.Status.Reason)
	case own.Ready && pod.Status.Condition("Ready").Status == "False" && containersReady(pod):
		return NodeLost, node + " does not answer"
	}
	return "", ""
}

// containersReady is what the kubelet last said. When a node falls silent, the control plane changes only Ready.
func containersReady(pod kubeapi.Pod) bool {
	return pod.Status.Condition("ContainersReady").Status == "True"
}

func exitWords(end kubeapi.Terminated) string {
	words := fmt.Sprintf("belay exited with %d in its pod", end.ExitCode)
	for _, line := range scrub.LastLines(end.Message, 2) {
		words += ": " + line
	}
	return words
}

// delay finds why a pod has not started.
func delay(pod kubeapi.Pod) (kind, why string) {
	own := ownStatus(pod)
	waiting := cmp.Or(own.State.Waiting, &kubeapi.Waiting{})
	switch waiting.Reason {
	case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError",
		"RegistryUnavailable", "SignatureValidationFailed":
		return ImagePull, "node " + pod.Spec.NodeName + " cannot pull the image: " + cmp.Or(waiting.Message, waiting.Reason)
	case "CrashLoopBackOff":
		pod.Status.Containers = []kubeapi.ContainerStatus{{Name: ContainerName, State: own.Last}}
		if kind, why = Trouble(pod); kind != "" {
			return kind, why
		}
		return Crashed, "its container keeps ending"
	case "", "ContainerCreating", "PodInitializing":
	default:
		return CannotStart, "its container cannot start: " + cmp.Or(waiting.Message, waiting.Reason)
	}
	scheduled := pod.Status.Condition("PodScheduled")
	switch {
	case pod.Status.Phase != kubeapi.Pending && pod.Status.Phase != "":
		return "", ""
	case scheduled.Status == "False":
		return Pending, "no node can take its pod: " + cmp.Or(schedulerCause(scheduled.Message), scheduled.Reason)
	case pod.Spec.NodeName == "":
		return Pending, "its pod waits for a node"
	}
	return Pending, "its pod is starting on node " + pod.Spec.NodeName
}

// schedulerCause leaves out the scheduler's account of what else it tried.
func schedulerCause(message string) string {
	cause, _, _ := strings.Cut(message, " preemption:")
	return strings.TrimSuffix(cause, " no new claims to deallocate,")
}
