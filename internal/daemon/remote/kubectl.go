package remote

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/store/trust"
)

// clusterScheme starts the name of a host that is a Kubernetes namespace.
const clusterScheme = "k8s://"

// contextName allows what cloud providers put in a context's name, and nothing that a shell would read as syntax.
var contextName = lazy.Regexp(`^[\pL\pN_][\pL\pN_.@:/%+=-]*$`)

// A Cluster is an installation of belay in a Kubernetes namespace, reached through the user's kubectl.
// It implements Transport.
type Cluster struct {
	// Context is empty for kubectl's current one.
	Context   string
	Namespace string
	// Pod is an agent's pod, or empty for the controller's.
	Pod string
	// Batch puts a time limit on the login.
	Batch bool
}

// IsCluster reports whether a host's name is meant as a cluster's.
func IsCluster(name string) bool { return strings.HasPrefix(name, clusterScheme) }

// ParseCluster reads k8s://[CONTEXT/]NAMESPACE[#POD]. A context may have slashes of its own.
func ParseCluster(name string) (Cluster, error) {
	var c Cluster
	place, pod, hasPod := strings.Cut(strings.TrimPrefix(name, clusterScheme), "#")
	slash := strings.LastIndexByte(place, '/')
	c.Context, c.Namespace, c.Pod = place[:max(slash, 0)], place[slash+1:], pod
	valid := IsCluster(name) && len(name) <= 512 && podspec.CheckName("namespace", c.Namespace) == nil
	valid = valid && (slash < 0 || contextName().MatchString(c.Context))
	valid = valid && (!hasPod || podspec.CheckName("pod", pod) == nil)
	if !valid {
		return Cluster{}, hint.With(fmt.Errorf("cannot use %.80q as a cluster", name),
			"write it as k8s://NAMESPACE or k8s://CONTEXT/NAMESPACE; a namespace has lower-case letters, digits and hyphens")
	}
	return c, nil
}

// String returns what ParseCluster reads.
func (c Cluster) String() string {
	name := c.Namespace
	if c.Context != "" {
		name = c.Context + "/" + name
	}
	if c.Pod != "" {
		name += "#" + c.Pod
	}
	return clusterScheme + name
}

// Kubectl returns the command line that runs the user's kubectl in the namespace.
func (c Cluster) Kubectl(args ...string) ([]string, error) {
	program, err := trust.Default().LookPath("kubectl")
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot reach %s: %w", c, err), "install kubectl")
	}
	return append(append([]string{program}, c.flags()...), args...), nil
}

// Typed returns how a person starts a kubectl command in the namespace.
func (c Cluster) Typed() string { return "kubectl " + strings.Join(c.flags(), " ") }

func (c Cluster) flags() []string {
	if c.Context == "" {
		return []string{"-n", c.Namespace}
	}
	return []string{"--context", c.Context, "-n", c.Namespace}
}

func (c Cluster) pod() string { return cmp.Or(c.Pod, podspec.ControllerPod) }

// Argv implements Transport.
func (c Cluster) Argv(shellLine string) ([]string, error) {
	return c.Kubectl("exec", "-i", c.pod(), "-c", podspec.ContainerName, "--", "sh", "-c", shellLine)
}

// Interactive implements Transport. A credential plugin of kubectl's may open a browser, and wait.
func (c Cluster) Interactive() bool { return !c.Batch }

// IsOwnFailure implements Transport. kubectl has no exit code of its own, so a failure of belay's also counts.
func (c Cluster) IsOwnFailure(exitCode int) bool { return exitCode == 1 }

// ByHand implements Transport.
func (c Cluster) ByHand(binaryInput bool) string {
	if binaryInput {
		return c.Typed() + " exec -i " + c.pod() + " --"
	}
	return c.Typed() + " exec " + c.pod() + " --"
}

// clusterOf returns the cluster that a Transport leads to, if it leads to one.
func clusterOf(t Transport) (Cluster, bool) {
	c, err := ParseCluster(t.String())
	return c, err == nil
}

// advise replaces the hint of a failed login, or of a belay that does not match. What helps on an ssh host does not
// help in a pod, whose programs come from its image.
func (c Cluster) advise(err error) error {
	c.Pod = ""
	return hint.With(err, "belay doctor --host %s names the cause and the fix", c)
}
