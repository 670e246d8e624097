package podspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
)

// The objects of an installation.
const (
	// ControllerName names the controller's StatefulSet, Service, service account and Role.
	ControllerName = "belay-controller"
	// ControllerPod is the one pod of that StatefulSet.
	ControllerPod = ControllerName + "-0"
	// ControllerPort is where the controller listens for agents' pods.
	ControllerPort = 7443
	// AgentAccount is the service account of agents' pods. It has no rights.
	AgentAccount = "belay-agent"
	// SharedSecret is the operator's own Secret, with one key for each variable. It need not exist.
	SharedSecret = "belay-keys"
	// ContainerName names belay's container in every pod.
	ContainerName = "belay"
)

// The hidden commands that are PID 1 in belay's pods.
const (
	ControllerCommand = api.ControllerCommand
	PodCommand        = api.PodCommand
)

// The folders in belay's pods.
const (
	// DataDir is the controller's persistent volume. In an agent's pod it lasts as long as the pod.
	DataDir  = "/var/lib/belay"
	StateDir = DataDir + "/state"
	HomeDir  = "/home/belay"
	WorkDir  = "/work"
	// TicketDir, KeysDir and SharedDir show the pod's own Secret, the run's keys and SharedSecret.
	TicketDir = secretsDir + "/ticket"
	KeysDir   = secretsDir + "/keys"
	SharedDir = secretsDir + "/shared"

	secretsDir = "/run/belay"
)

// The labels and annotations of belay's pods. An agent's name is an annotation, since not every name is a valid label.
const (
	RoleLabel            = ownPrefix + "role"
	AgentAnnotation      = ownPrefix + "agent"
	RunAnnotation        = ownPrefix + "run"
	GenerationAnnotation = ownPrefix + "generation"
	// AgentSelector matches the pods that [Agent] builds, and no other.
	AgentSelector = RoleLabel + "=" + RoleAgent

	ownPrefix = "belay/"
)

// The values of RoleLabel.
const (
	RoleAgent      = "agent"
	RoleController = "controller"
	// RoleDoctor marks the pod in which belay doctor tries the image.
	RoleDoctor = "doctor"
)

// The sandbox levels that an installation can ask for.
const (
	LevelLandlock = "landlock"
	LevelFull     = "full"
)

// ConfigVariable holds the Config in the controller's pod. So a change of the Config restarts the controller.
const ConfigVariable = "BELAY_CLUSTER_CONFIG"

// DefaultLease is how long an agent may run without reaching the controller, unless the installation says otherwise.
const DefaultLease = time.Minute

// A Config is the settings of one installation.
type Config struct {
	Namespace string `json:"namespace"`
	Image     string `json:"image"`
	// PullPolicy is empty for the default of Kubernetes.
	PullPolicy string `json:"pull_policy,omitempty"`
	// Level is LevelLandlock or LevelFull.
	Level string `json:"level"`
	// SeccompProfile is the agents' profile, as a path below each kubelet's seccomp folder. It may be empty.
	SeccompProfile string        `json:"seccomp_profile,omitempty"`
	Lease          time.Duration `json:"lease_ns"`
	Template       Template      `json:"template,omitzero"`
}

// LoadConfig returns the Config of the controller's pod, in which this process must run.
func LoadConfig() (Config, error) {
	text := os.Getenv(ConfigVariable)
	if text == "" {
		err := errors.New("cannot read the cluster's settings: " + ConfigVariable + " is not set")
		return Config{}, hint.With(err, "apply what belay cluster manifests prints")
	}
	return ParseConfig(text)
}

// ParseConfig reads the value of ConfigVariable. It refuses a setting that this belay would not obey.
func ParseConfig(text string) (Config, error) {
	var c Config
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&c)
	if err == nil {
		err = c.Check()
	}
	if err != nil {
		err = fmt.Errorf("cannot read the cluster's settings in %s: %w", ConfigVariable, err)
		return Config{}, hint.With(err, "print the manifests with the same version of belay as the image has")
	}
	return c, nil
}

// encode returns the value of ConfigVariable. It has no dollar sign, since the kubelet expands $(NAME) in a value.
func (c Config) encode() (string, error) {
	text, err := json.Marshal(c)
	return strings.ReplaceAll(string(text), "$", `\u0024`), err
}
