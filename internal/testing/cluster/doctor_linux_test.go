package cluster

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/model/run"
)

// doctor runs belay doctor, and returns each check as "RESULT NAME: DETAIL; fix: FIX".
func (o *Operator) doctor(args ...string) (lines []string) {
	o.T.Helper()
	r := o.Try("", "belay", append([]string{"doctor", "--json", "--host", o.Host}, args...)...)
	var report struct {
		Ready  bool
		Checks []run.Check
	}
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil || report.Ready != (r.Code == 0) {
		o.T.Fatalf("%+v", r)
	}
	for _, c := range report.Checks {
		lines = append(lines, string(c.Result)+" "+c.Name+": "+c.Detail+"; fix: "+c.Fix)
	}
	return lines
}

func hasLine(lines []string, start string, words ...string) bool {
	return slices.ContainsFunc(lines, func(line string) bool {
		lacks := func(word string) bool { return !strings.Contains(line, word) }
		return strings.HasPrefix(line, start) && !slices.ContainsFunc(words, lacks)
	})
}

// awaitFinding runs belay doctor until a check has these words, since Kubernetes takes a moment to act on a change.
func (o *Operator) awaitFinding(start string, words ...string) (lines []string) {
	o.T.Helper()
	defer func() { o.T.Log("\n" + strings.Join(lines, "\n")) }()
	o.Await("doctor to say "+start, func() bool {
		lines = o.doctor()
		return hasLine(lines, start, words...)
	})
	return lines
}

// reinstall applies other settings, and waits for the controller that has them.
func (o *Operator) reinstall(flags ...string) {
	o.T.Helper()
	o.Apply(flags...)
	o.AwaitController()
}

func TestDoctorOnAnInstallation(t *testing.T) {
	t.Parallel()
	o := NewOperator(t)
	o.awaitFinding("fail controller", "not installed", "belay cluster manifests --namespace "+o.Namespace)
	if r := o.Try("", "belay", "status", "--host", o.Host); r.Code == 0 || !strings.Contains(r.Stderr, "belay doctor --host "+o.Host) {
		t.Errorf("status with no installation: %+v", r)
	}

	o.Install()
	lines := o.awaitFinding("pass link")
	// This cluster's network plugin ignores NetworkPolicies.
	if hasLine(lines, "fail") || !hasLine(lines, "pass sandbox", "level landlock", "not pidfd_getfd") || !hasLine(lines, "warn network", "not enforced") {
		t.Errorf("a default installation: %q", lines)
	}
	if lines := o.doctor("--", "absent-cli"); !hasLine(lines, "fail image", "no absent-cli") {
		t.Errorf("a program that the image lacks: %q", lines)
	}
	o.Await("the trial pods to go", func() bool { return len(o.Pods(podspec.RoleLabel+"="+podspec.RoleDoctor)) == 0 })

	admin := o.Env
	asGuest := append(slices.Clone(admin), "CLUSTER_KUBECONFIG="+filepath.Join(o.Dir, "guest.conf"))
	o.Env = asGuest
	o.awaitFinding("fail access", "may not get pods", "belay-operator")
	o.Env = admin
	o.Kubectl("create", "rolebinding", "guest", "--role", "belay-operator", "--user", "guest")
	o.Env, o.Host = asGuest, "k8s://test/"+o.Namespace
	o.awaitFinding("pass link")
	o.Run("", "belay", "status", "--host", o.Host)
	o.Env, o.Host = admin, "k8s://absent/"+o.Namespace
	o.awaitFinding("fail access", "context", "absent")
	o.Host = "k8s://" + o.Namespace

	o.Kubectl("create", "quota", "few", "--hard", "pods=1")
	o.awaitFinding("fail pod", "exceeded quota", "ResourceQuota")
	o.Kubectl("patch", "role", podspec.ControllerName, "--type=json", "-p", `[{"op":"remove","path":"/rules/1"}]`)
	o.awaitFinding("fail rights", "may not create secrets, delete secrets")
}

func TestDoctorOnTheController(t *testing.T) {
	t.Parallel()
	o := NewOperator(t)
	o.Apply("--storage-class", "absent")
	o.awaitFinding("fail controller", "no volume", `"absent" not found`)

	o = NewOperator(t)
	o.Do(t, "volume")
	o.Apply("--image", "localhost/absent:1", "--pull-policy", "Never")
	o.awaitFinding("fail controller", "cannot pull", "localhost/absent:1")
	o.Apply("--image", ImageWithoutBelay)
	o.awaitFinding("fail controller", "executable file not found", "belay on its PATH")
	o.reinstall()
}

func TestDoctorOnTheSandbox(t *testing.T) {
	t.Parallel()
	o := NewOperator(t)
	profile := o.Namespace + ".json"
	o.Install("--seccomp-profile", profile)
	o.awaitFinding("fail sandbox", "belay cluster seccomp", "/var/lib/kubelet/seccomp/"+profile)
	o.Do(t, "seccomp", profile, o.Write(profile, o.Run("", "belay", "cluster", "seccomp")))
	o.awaitFinding("pass sandbox", "level landlock", "and pidfd_getfd")

	o.reinstall("--pod-template", o.Write("pod.yaml", "spec: {nodeSelector: {pool: gpu}}"))
	o.awaitFinding("fail pod", "node affinity/selector")

	// Debian's containerd has no user namespaces for pods.
	o.reinstall("--level", "full")
	o.awaitFinding("fail pod", "user namespaces", "containerd 2")
	o.Kubectl("label", "namespace", o.Namespace, "--overwrite", "pod-security.kubernetes.io/enforce=restricted")
	o.awaitFinding("fail pod", "violates PodSecurity", "enforce=privileged")
}
