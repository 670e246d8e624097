package podspec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/policies"
)

const (
	// user is the uid and gid of every process in belay's pods.
	user = 1000
	// graceSeconds is how long a deleted pod has to end its session and hand in its records.
	graceSeconds = 20
	// DataVolume names the volume at DataDir.
	DataVolume = "data"
)

// A Run is one start of an agent.
type Run struct {
	// Name is the name of the pod, and of the Secret at TicketDir.
	Name       string
	Agent      string
	RunID      string
	Generation int
	// KeysSecret names the Secret at KeysDir. It may be empty.
	KeysSecret string
	Policy     policies.Policy
	// Template, if set, is the text of a pod template that takes the place of the installation's.
	Template []byte
}

// Agent returns the pod of a run. It holds nothing of the run but its names and its memory limit.
func Agent(c Config, r Run) (kubeapi.Pod, error) {
	if len(r.Template) > 0 {
		var err error
		if c.Template, err = ParseTemplate("the pod template", r.Template); err != nil {
			return kubeapi.Pod{}, err
		}
	}
	pod, err := sandboxed(c, RoleAgent, r.Policy.Limits.Memory.Bytes)
	if err != nil {
		return kubeapi.Pod{}, err
	}
	pod.Name = r.Name
	pod.Annotations[AgentAnnotation] = r.Agent
	pod.Annotations[RunAnnotation] = r.RunID
	pod.Annotations[GenerationAnnotation] = strconv.Itoa(r.Generation)
	pod.Spec.Containers[0].Command = []string{"belay", PodCommand}
	mountSecret(&pod, "ticket", TicketDir, kubeapi.SecretVolume{Name: r.Name})
	if r.KeysSecret != "" {
		mountSecret(&pod, "keys", KeysDir, kubeapi.SecretVolume{Name: r.KeysSecret})
	}
	mountSecret(&pod, "shared", SharedDir, kubeapi.SecretVolume{Name: SharedSecret, Optional: true})
	return pod, nil
}

// Trial returns a pod like an agent's that runs another command, has no Secret, and is unknown to the controller.
func Trial(c Config, name string, command []string) (kubeapi.Pod, error) {
	pod, err := sandboxed(c, RoleDoctor, 0)
	if err != nil {
		return kubeapi.Pod{}, err
	}
	pod.Name = name
	pod.Spec.Containers[0].Command = command
	return pod, nil
}

// Controller returns the controller's pod, which has no name. The StatefulSet adds the volume DataVolume.
func Controller(c Config) (kubeapi.Pod, error) {
	config, err := c.encode()
	if err != nil {
		return kubeapi.Pod{}, err
	}
	pod := restricted(c, RoleController)
	pod.Spec.ServiceAccountName = ControllerName
	// A new owner for every file at each start would make the signing key readable by the group.
	pod.Spec.Security.FSGroupChange = "OnRootMismatch"
	own := &pod.Spec.Containers[0]
	own.Command = []string{"belay", ControllerCommand}
	own.WorkingDir = HomeDir
	own.Env = append(own.Env, kubeapi.Variable{Name: ConfigVariable, Value: config})
	own.Ports = []kubeapi.Port{{Name: "keepers", Port: ControllerPort}}
	own.Resources.Requests = map[string]kubeapi.Quantity{"cpu": "100m", "memory": "256Mi"}
	own.Mounts = append(own.Mounts, kubeapi.Mount{Name: DataVolume, Path: DataDir})
	return pod, nil
}

// restricted returns what all of belay's pods share. It passes the restricted Pod Security profile.
func restricted(c Config, role string) kubeapi.Pod {
	var pod kubeapi.Pod
	pod.Labels = map[string]string{"app.kubernetes.io/name": "belay", RoleLabel: role}
	pod.Spec = kubeapi.PodSpec{
		GraceSeconds:     new(int64(graceSeconds)),
		ServiceLinks:     new(false),
		ImagePullSecrets: c.Template.Spec.ImagePullSecrets,
		Security: &kubeapi.PodSecurity{
			RunAsNonRoot: true, RunAsUser: user, RunAsGroup: user, FSGroup: user,
			Seccomp: &kubeapi.Profile{Type: "RuntimeDefault"},
		},
		Containers: []kubeapi.Container{{
			Name:          ContainerName,
			Image:         c.Image,
			PullPolicy:    c.PullPolicy,
			Env:           []kubeapi.Variable{{Name: "BELAY_STATE", Value: StateDir}, {Name: "HOME", Value: HomeDir}},
			MessagePolicy: "FallbackToLogsOnError",
			Security: &kubeapi.ContainerSecurity{
				ReadOnlyRoot: true,
				Capabilities: kubeapi.Capabilities{Drop: []string{"ALL"}},
			},
		}},
	}
	mountScratch(&pod, "home", HomeDir)
	mountScratch(&pod, "tmp", "/tmp")
	return pod
}

// sandboxed returns a pod in which a sandbox can be built. memory is the policy's limit, or 0.
func sandboxed(c Config, role string, memory int64) (kubeapi.Pod, error) {
	pod := restricted(c, role)
	pod.Type = kubeapi.Type{APIVersion: "v1", Kind: "Pod"}
	pod.Namespace = c.Namespace
	pod.Annotations = map[string]string{}
	// A container that the kubelet started again could run beside its successor.
	pod.Spec.RestartPolicy = "Never"
	pod.Spec.ServiceAccountName = AgentAccount
	pod.Spec.MountToken = new(false)
	pod.Spec.Containers[0].WorkingDir = WorkDir
	mountScratch(&pod, DataVolume, DataDir)
	mountScratch(&pod, "work", WorkDir)
	allowSandbox(&pod, c)
	applyTemplate(&pod, c.Template)
	var err error
	pod.Spec.Containers[0].Resources, err = resources(c.Template.container().Resources, memory)
	return pod, err
}

// allowSandbox lifts those of the runtime's rules that the installation's level needs lifted.
func allowSandbox(pod *kubeapi.Pod, c Config) {
	security := pod.Spec.Security
	if c.Level == LevelFull {
		pod.Spec.HostUsers = new(false)
		pod.Spec.Containers[0].Security.ProcMount = "Unmasked"
		security.Seccomp = &kubeapi.Profile{Type: "Unconfined"}
		security.AppArmor = &kubeapi.Profile{Type: "Unconfined"}
	}
	if c.SeccompProfile != "" {
		security.Seccomp = &kubeapi.Profile{Type: "Localhost", File: c.SeccompProfile}
	}
}

func applyTemplate(pod *kubeapi.Pod, t Template) {
	maps.Copy(pod.Labels, t.Meta.Labels)
	maps.Copy(pod.Annotations, t.Meta.Annotations)
	pod.Spec.Placement = t.Spec.Placement
	pod.Spec.Naming = t.Spec.Naming
	pod.Spec.Volumes = slices.Concat(pod.Spec.Volumes, t.Spec.Volumes)
	own, added := &pod.Spec.Containers[0], t.container()
	own.Image = cmp.Or(added.Image, own.Image)
	own.PullPolicy = cmp.Or(added.PullPolicy, own.PullPolicy)
	own.Env = slices.Concat(own.Env, added.Env)
	own.Mounts = slices.Concat(own.Mounts, added.Mounts)
}

func mountScratch(pod *kubeapi.Pod, name, dir string) {
	mount(pod, kubeapi.Volume{Name: name, EmptyDir: &kubeapi.EmptyDir{}}, dir)
}

func mountSecret(pod *kubeapi.Pod, name, dir string, secret kubeapi.SecretVolume) {
	secret.Mode = 0o440
	mount(pod, kubeapi.Volume{Name: name, Secret: &secret}, dir)
}

func mount(pod *kubeapi.Pod, v kubeapi.Volume, dir string) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, v)
	own := &pod.Spec.Containers[0]
	own.Mounts = append(own.Mounts, kubeapi.Mount{Name: v.Name, Path: dir, ReadOnly: v.Secret != nil})
}
