package clusterdoctor

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/control"
)

const (
	// askEvery is how often the trial pod's events are read.
	askEvery = 3 * time.Second
	// reapply ends each fix that is a change to the installation.
	reapply = "and apply them again"
)

// A request is what the operator's side asks of the controller's pod. The end of the input calls the trial off.
type request struct {
	// Pod is the name for the trial pod.
	Pod string `json:"pod"`
	// ControllerIP is the address of the controller's pod.
	ControllerIP string `json:"controller_ip"`
	// Program, if set, must be in the image.
	Program string `json:"program,omitempty"`
}

// A reply is the answer to a request.
type reply struct {
	Version string      `json:"version"`
	Checks  []run.Check `json:"checks"`
	// Stuck means that a node took the trial pod and did not start it. The last check says so.
	Stuck bool `json:"stuck,omitempty"`
}

func passed(name, format string, args ...any) run.Check {
	return run.Check{Name: name, Result: run.Pass, Detail: fmt.Sprintf(format, args...)}
}

func warned(name, detail, fix string) run.Check {
	return run.Check{Name: name, Result: run.Warn, Detail: detail, Fix: fix}
}

func failed(name, detail, fix string) run.Check {
	return run.Check{Name: name, Result: run.Fail, Detail: detail, Fix: fix}
}

// Check tests an installation. It stops at a failure that would hide what later checks look for.
// program, if set, must be in the agents' image.
func Check(ctx context.Context, cluster remote.Cluster, program string) []run.Check {
	cluster.Pod = ""
	k := kubectl{cluster}
	access := k.checkAccess(ctx)
	if access.Result == run.Fail {
		return []run.Check{access}
	}
	pod, controller := k.checkController(ctx)
	checks := []run.Check{access, controller}
	if controller.Result == run.Fail {
		return checks
	}
	r := request{Pod: "belay-doctor-" + strings.ToLower(rand.Text()[:8]), ControllerIP: pod.Status.IP, Program: program}
	return append(checks, k.checkFromInside(ctx, r)...)
}

func (k kubectl) checkAccess(ctx context.Context) run.Check {
	const name = "access"
	if _, err := k.Kubectl(); err != nil {
		return preflight.Outcome(name, "", err)
	}
	for _, right := range [][]string{{"get", "pods"}, {"create", "pods", "--subresource=exec"}} {
		allowed, err := k.can(ctx, right...)
		if err != nil {
			return failed(name, "kubectl cannot reach the cluster: "+err.Error(), "make this work first: "+k.Typed()+" get pods")
		}
		if !allowed {
			what := strings.Replace(strings.Join(right, " "), " --subresource=", "/", 1)
			return failed(name, "you may not "+what+" in the namespace "+k.Namespace,
				"have an administrator run: "+k.Typed()+" create rolebinding NAME --role belay-operator --user YOU")
		}
	}
	return passed(name, "kubectl may enter pods in the namespace %s", k.Namespace)
}

func (k kubectl) checkController(ctx context.Context) (kubeapi.Pod, run.Check) {
	const name = "controller"
	var pod kubeapi.Pod
	exists, err := k.get(ctx, "pod/"+podspec.ControllerPod, &pod)
	if err != nil {
		return pod, preflight.Outcome(name, "", err)
	}
	if !exists {
		return pod, k.whyNoController(ctx)
	}
	kind, why := podspec.Trouble(pod)
	fix := cmp.Or(fixFor(kind), "see "+k.Typed()+" describe pod "+pod.Name)
	switch {
	case kind == "" && pod.Status.Condition("Ready").Status == "True":
		return pod, passed(name, "it runs on node %s", pod.Spec.NodeName)
	case kind == podspec.Crashed:
		fix = "see " + k.Typed() + " logs " + pod.Name
	case kind == podspec.NodeLost:
		fix = "bring the node back; or, once it is surely off, run: kubectl delete node " + pod.Spec.NodeName
	case kind == podspec.Pending && strings.Contains(why, "olume"):
		claim := "involvedObject.name=" + podspec.DataVolume + "-" + pod.Name
		why = "it has no volume: " + cmp.Or(k.lastEvent(ctx, claim, "FailedBinding", "ProvisioningFailed"), why)
		fix = "offer a persistent volume; or delete the StatefulSet and its claim, print the manifests with " +
			"--storage-class, " + reapply
	case kind == podspec.Pending:
		if cause := k.whyStuck(ctx, "involvedObject.uid="+pod.UID); cause != "" {
			why += ": " + cause
		}
	}
	return pod, failed(name, cmp.Or(why, "it is not running"), fix)
}

func (k kubectl) whyNoController(ctx context.Context) run.Check {
	const name = "controller"
	var set struct {
		Meta kubeapi.Meta `json:"metadata"`
		Spec struct{ Replicas int }
	}
	object := "statefulset/" + podspec.ControllerName
	exists, err := k.get(ctx, object, &set)
	switch {
	case err != nil:
		return failed(name, "there is no pod "+podspec.ControllerPod+", and "+err.Error(), "")
	case !exists:
		apply := strings.Replace(k.Typed(), " -n "+k.Namespace, "", 1) + " apply -f -"
		return failed(name, "belay is not installed in the namespace "+k.Namespace,
			"belay cluster manifests --namespace "+k.Namespace+" --image IMAGE | "+apply)
	case set.Spec.Replicas == 0:
		return failed(name, "it is scaled to 0", k.Typed()+" scale "+object+" --replicas 1")
	}
	why := cmp.Or(k.lastEvent(ctx, "involvedObject.uid="+set.Meta.UID, "FailedCreate"), "it has no pod yet")
	return failed(name, why, "see "+k.Typed()+" describe "+object)
}

// fixFor returns the advice for a kind of trouble that any of belay's pods can be in, or "".
func fixFor(kind string) string {
	switch kind {
	case podspec.ImagePull:
		return "check the image's name, and push it; for a private registry, give imagePullSecrets in --pod-template"
	case podspec.CannotStart:
		return "the image must have belay on its PATH, as packaging/Containerfile puts it"
	}
	return ""
}

// checkFromInside runs ServeController in the controller's pod.
func (k kubectl) checkFromInside(ctx context.Context, r request) []run.Check {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout+time.Minute)
	defer cancel()
	answer, err := k.callController(ctx, r)
	if err != nil {
		return []run.Check{failed("version", "the controller's belay cannot make the checks: "+err.Error(),
			"if it is another version than this belay, "+control.Build()+", build the image again")}
	}
	version := passed("version", "%s, here and in the controller", answer.Version)
	if answer.Version != control.Build() {
		version = warned("version", "the controller has belay "+answer.Version+", and this is "+control.Build(),
			"build the image with this belay, print the manifests with it, "+reapply)
	}
	if answer.Stuck && len(answer.Checks) > 0 {
		if cause := k.whyStuck(ctx, "involvedObject.name="+r.Pod); cause != "" {
			answer.Checks[len(answer.Checks)-1].Detail += ": " + cause
		}
	}
	return append([]run.Check{version}, answer.Checks...)
}

func (k kubectl) callController(ctx context.Context, r request) (reply, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd, err := k.command(ctx,
		"exec", "-i", podspec.ControllerPod, "-c", podspec.ContainerName, "--", "belay", ControllerCommand)
	if err != nil {
		return reply{}, err
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return reply{}, err
	}
	go k.holdInput(ctx, input, r)
	out, err := output(cmd)
	if err != nil {
		return reply{}, err
	}
	var answer reply
	err = json.Unmarshal(out, &answer)
	return answer, err
}

// holdInput sends the request, and calls the trial off if the pod's events show that it will not start.
// The controller has no right to read events.
func (k kubectl) holdInput(ctx context.Context, input io.WriteCloser, r request) {
	defer input.Close()
	if json.NewEncoder(input).Encode(r) != nil {
		return // the command's own failure says why
	}
	for wait.Sleep(ctx, askEvery) {
		if k.whyStuck(ctx, "involvedObject.name="+r.Pod) != "" {
			return
		}
	}
}
