package cluster

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
)

// patience bounds a wait for Kubernetes, which takes a minute to notice some things.
const patience = 3 * time.Minute

// An Operator is a person at a laptop, with a home, a project folder and a namespace in the cluster.
// Its commands fail its test.
type Operator struct {
	*Cluster
	T         testing.TB
	Namespace string
	// Host is the value for --host.
	Host string
	// Project is the current folder of its commands, and Env is their whole environment.
	Project string
	Env     []string
	// Volume is the controller's volume as this machine sees it, after Install.
	Volume string
}

// NewOperator returns an operator whose namespace does not exist yet. The namespace is deleted at the test's end.
func NewOperator(t testing.TB) *Operator {
	t.Helper()
	o := &Operator{Cluster: Get(t), T: t, Namespace: "t-" + strings.ToLower(rand.Text()[:8]), Project: t.TempDir()}
	o.Host = "k8s://" + o.Namespace
	home := t.TempDir()
	o.Env = []string{
		"HOME=" + home,
		"BELAY_STATE=" + filepath.Join(home, "state"),
		"PATH=" + filepath.Join(o.Dir, "bin") + ":" + o.binaries + ":/usr/bin:/bin",
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(o.Try("", "kubectl", "-n", o.Namespace, "get", "pods,events", "-o", "wide").Stdout)
			t.Log(o.Try("", "kubectl", "-n", o.Namespace, "logs", "--tail=40", podspec.ControllerPod).Stdout)
		}
		o.Kubectl("delete", "namespace", o.Namespace, "--wait=false", "--ignore-not-found")
	})
	return o
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Command returns a command of the operator's, which has not been started.
func (o *Operator) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("/usr/bin/env", append([]string{program}, args...)...)
	cmd.Dir, cmd.Env = o.Project, o.Env
	return cmd
}

// Try runs a program, such as belay, kubectl or git, and accepts any exit code.
func (o *Operator) Try(input, program string, args ...string) Result {
	o.T.Helper()
	var stdout, stderr strings.Builder
	cmd := o.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		o.T.Fatal(err)
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

// Run is Try for a command that must succeed. It returns the standard output.
func (o *Operator) Run(input, program string, args ...string) string {
	o.T.Helper()
	r := o.Try(input, program, args...)
	if r.Code != 0 {
		o.T.Fatalf("%s %s exited with %d\n%s%s", program, strings.Join(args, " "), r.Code, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Kubectl runs kubectl in the namespace.
func (o *Operator) Kubectl(args ...string) string {
	o.T.Helper()
	return o.Run("", "kubectl", append([]string{"-n", o.Namespace}, args...)...)
}

// Write makes a file in the project, and returns its path.
func (o *Operator) Write(name, text string) string {
	o.T.Helper()
	path := filepath.Join(o.Project, name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		o.T.Fatal(err)
	}
	return path
}

// Apply applies what belay cluster manifests prints with these flags. A warning of the API server's is a failure.
func (o *Operator) Apply(flags ...string) {
	o.T.Helper()
	args := []string{"cluster", "manifests", "--namespace", o.Namespace, "--create-namespace", "--image", Image}
	manifests := o.Run("", "belay", append(args, flags...)...)
	o.Run(manifests, "kubectl", "apply", "--warnings-as-errors", "-f", "-")
}

// Install offers a volume, calls Apply, and waits for the controller's container to run.
func (o *Operator) Install(flags ...string) {
	o.T.Helper()
	o.Do(o.T, "volume")
	o.Apply(flags...)
	o.AwaitController()
	bound := o.Kubectl("get", "pvc", "-o", "jsonpath={.items[0].spec.volumeName}")
	o.Volume = o.Kubectl("get", "pv", bound, "-o", "jsonpath={.spec.local.path}")
}

// AwaitController waits until the controller's container runs, with the settings that were applied last.
func (o *Operator) AwaitController() {
	o.T.Helper()
	o.Kubectl("rollout", "status", "statefulset/"+podspec.ControllerName, "--timeout="+patience.String())
}

// Pods returns the pods that match a label selector, as Kubernetes reports them.
func (o *Operator) Pods(selector string) []kubeapi.Pod {
	o.T.Helper()
	var list struct{ Items []kubeapi.Pod }
	if err := json.Unmarshal([]byte(o.Kubectl("get", "pods", "-l", selector, "-o", "json")), &list); err != nil {
		o.T.Fatal(err)
	}
	return list.Items
}

// Await is testenv.Eventually at the pace of Kubernetes.
func (o *Operator) Await(what string, ok func() bool) {
	o.T.Helper()
	deadline := time.Now().Add(patience)
	for !ok() {
		if time.Now().After(deadline) {
			o.T.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// API returns a client with the controller's rights, and the file from which it reads its token.
func (o *Operator) API() (client *kubeapi.Client, tokenFile string) {
	o.T.Helper()
	tokenFile = o.Write("token", o.Kubectl("create", "token", podspec.ControllerName))
	authority, err := os.ReadFile(filepath.Join(o.Dir, "ca.crt"))
	if err != nil {
		o.T.Fatal(err)
	}
	client, err = kubeapi.New(kubeapi.Config{
		Server: "https://10.77.0.1:6443", Namespace: o.Namespace, Authority: authority, TokenFile: tokenFile, Dial: o.Dial,
	})
	if err != nil {
		o.T.Fatal(err)
	}
	o.T.Cleanup(client.Close)
	return client, tokenFile
}
