package clusterdoctor

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/internal/daemon/cluster/manifests"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/control"
)

// ControllerCommand is the hidden command that runs ServeController.
const ControllerCommand = "__doctor-controller"

// trialTimeout leaves a node time to pull a large image.
const trialTimeout = 3 * time.Minute

// ServeController reads a request, and writes the checks that need the controller's own rights.
func ServeController(ctx context.Context, in io.Reader, out io.Writer) error {
	var r request
	if err := json.NewDecoder(in).Decode(&r); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, in) // an error also means that the operator has gone
		cancel()
	}()
	work := inspection{request: r, reply: reply{Version: control.Build()}}
	work.run(ctx)
	return json.NewEncoder(out).Encode(work.reply)
}

// An inspection is one answer in the making.
type inspection struct {
	request request
	reply   reply
	config  podspec.Config
	api     *kubeapi.Client
}

// add reports whether the check did not fail.
func (i *inspection) add(c run.Check) bool {
	i.reply.Checks = append(i.reply.Checks, c)
	return c.Result != run.Fail
}

func (i *inspection) run(ctx context.Context) {
	var err error
	if i.config, err = podspec.LoadConfig(); err == nil {
		i.api, err = kubeapi.InCluster()
	}
	if err != nil {
		i.add(preflight.Outcome("settings", "", err))
		return
	}
	defer i.api.Close()
	i.add(checkVolume())
	if i.add(i.checkRights(ctx)) {
		i.try(ctx)
	}
}

func checkVolume() run.Check {
	const name = "volume"
	f, err := os.CreateTemp(podspec.DataDir, "doctor-")
	if err == nil {
		_, err = f.WriteString(name)
		err = errors.Join(err, f.Sync(), f.Close(), os.Remove(f.Name()))
	}
	if err != nil {
		return failed(name, "the controller cannot write its volume: "+err.Error(),
			"it needs free space, and a storage class that honours fsGroup")
	}
	if low := preflight.Disk(podspec.DataDir); len(low) > 0 {
		return warned(name, low[0].Detail, low[0].Fix)
	}
	return passed(name, "the controller can write %s", podspec.DataDir)
}

func (i *inspection) checkRights(ctx context.Context) run.Check {
	const name = "rights"
	var lacks []string
	for _, right := range manifests.ControllerRights() {
		for _, verb := range right.Verbs {
			allowed, err := i.api.Can(ctx, verb, right.Resource, right.Name)
			if err != nil {
				return failed(name, "the controller "+err.Error(), "let its pod reach the API server")
			}
			if !allowed {
				lacks = append(lacks, verb+" "+right.Resource)
			}
		}
	}
	if len(lacks) > 0 {
		return failed(name, "the controller may not "+strings.Join(lacks, ", "), "print the manifests, "+reapply)
	}
	if reads, err := i.api.Can(ctx, "get", "secrets", ""); err == nil && reads {
		return warned(name, "the controller may read Secrets, which it has no need to",
			"remove the other bindings of the service account "+podspec.ControllerName)
	}
	return passed(name, "the controller has those that it needs")
}

// try runs a trial pod, and adds its checks.
func (i *inspection) try(ctx context.Context) {
	ip, err := i.api.ServiceIP(ctx, podspec.ControllerName)
	if err != nil {
		i.add(failed("link", err.Error(), "print the manifests, "+reapply))
		return
	}
	// The NetworkPolicy forbids this port. The kernel completes a connection with no Accept.
	forbidden, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(i.request.ControllerIP, "0"))
	if err != nil {
		i.add(preflight.Outcome("link", "", err))
		return
	}
	defer forbidden.Close()
	pod, err := i.createPod(ctx, trial{
		Controller: net.JoinHostPort(ip, strconv.Itoa(podspec.ControllerPort)),
		Forbidden:  forbidden.Addr().String(),
		Level:      i.config.Level,
		Program:    i.request.Program,
		Version:    control.Build(),
	})
	if err != nil {
		i.add(failed("pod", err.Error(), i.fixRefusal(err)))
		return
	}
	i.judge(i.await(ctx, pod))
	if err := i.api.DeletePod(context.WithoutCancel(ctx), pod.Name, pod.UID); err != nil {
		leftOver := warned("clean-up", err.Error(), "delete that pod with kubectl")
		i.reply.Checks = slices.Insert(i.reply.Checks, 0, leftOver)
	}
}

func (i *inspection) createPod(ctx context.Context, t trial) (kubeapi.Pod, error) {
	argument, err := json.Marshal(t)
	if err != nil {
		return kubeapi.Pod{}, err
	}
	pod, err := podspec.Trial(i.config, i.request.Pod, []string{"belay", TrialCommand, string(argument)})
	if err != nil {
		return kubeapi.Pod{}, err
	}
	return i.api.CreatePod(ctx, pod)
}

func (i *inspection) fixRefusal(err error) string {
	switch {
	case strings.Contains(err.Error(), "PodSecurity") && i.config.Level == podspec.LevelFull:
		return "level full needs the label pod-security.kubernetes.io/enforce=privileged on the namespace; " +
			"or print the manifests without --level, " + reapply
	case strings.Contains(err.Error(), "quota"):
		return "raise the namespace's ResourceQuota, or give the resources that it asks for in --pod-template"
	}
	return "change --pod-template, or the rule of the cluster's that refuses the pod"
}

// await returns the pod's state once it has ended or is in trouble, or its last state when ctx ends.
func (i *inspection) await(ctx context.Context, pod kubeapi.Pod) kubeapi.Pod {
	ctx, done := context.WithCancel(ctx)
	defer done()
	look := func(now kubeapi.Pod) {
		if now.UID != pod.UID || ctx.Err() != nil {
			return
		}
		pod = now
		kind, _ := podspec.Trouble(pod)
		_, ended := podspec.Ended(pod)
		unschedulable := pod.Status.Condition("PodScheduled").Status == "False"
		if ended || unschedulable || (kind != "" && kind != podspec.Pending) {
			done()
		}
	}
	i.api.WatchPods(ctx, podspec.RoleLabel+"="+podspec.RoleDoctor, kubeapi.PodHandler{Changed: look, Gone: look})
	return pod
}

// judge adds the checks that a trial pod has left in its termination message, or says why it left none.
func (i *inspection) judge(pod kubeapi.Pod) {
	var checks []run.Check
	end, _ := podspec.Ended(pod)
	if json.Unmarshal([]byte(end.Message), &checks) == nil && len(checks) > 0 {
		i.add(passed("pod", "a pod like an agent's ran on node %s", pod.Spec.NodeName))
		i.reply.Checks = append(i.reply.Checks, checks...)
		return
	}
	kind, why := podspec.Trouble(pod)
	switch {
	case strings.Contains(why, "seccomp") && i.config.SeccompProfile != "":
		i.add(failed("sandbox", why, "on each node, save the output of belay cluster seccomp --level "+i.config.Level+
			" as /var/lib/kubelet/seccomp/"+i.config.SeccompProfile))
	case kind == podspec.Pending && pod.Spec.NodeName == "":
		i.add(failed("pod", why, "add room to the cluster, or change the placement or the requests in --pod-template"))
	case kind == podspec.Pending:
		i.reply.Stuck = true
		i.add(failed("pod", "node "+pod.Spec.NodeName+" has not started a pod like an agent's", i.fixStuck()))
	case kind == podspec.ImagePull || kind == podspec.CannotStart:
		i.add(failed("image", why, fixFor(kind)))
	case kind == "":
		i.add(failed("pod", "a pod like an agent's started, and made no report", "run belay doctor again"))
	default:
		i.add(failed("pod", why, "check that the image has this version of belay, and that --pod-template leaves it room"))
	}
}

func (i *inspection) fixStuck() string {
	if i.config.Level == podspec.LevelFull {
		return "level full needs nodes with user namespaces for pods, such as containerd 2 with runc 1.2; " +
			"or print the manifests without --level, " + reapply
	}
	return "check the volumes in --pod-template; if the node is still pulling the image, run belay doctor again"
}
