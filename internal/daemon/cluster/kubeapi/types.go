package kubeapi

import (
	"encoding/json"
	"time"
)

// Type names the kind of an object.
type Type struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
}

// Meta is an object's metadata.
type Meta struct {
	Name            string            `json:"name,omitempty"`
	Namespace       string            `json:"namespace,omitempty"`
	UID             string            `json:"uid,omitempty"`
	ResourceVersion string            `json:"resourceVersion,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Created         time.Time         `json:"creationTimestamp,omitzero"`
	// Deleted is set once someone has asked to delete the object. It is the end of the grace period.
	Deleted time.Time `json:"deletionTimestamp,omitzero"`
}

// A Secret holds files for a pod.
type Secret struct {
	Type
	Meta      `json:"metadata"`
	Immutable bool              `json:"immutable,omitempty"`
	Data      map[string][]byte `json:"data"`
}

// A Pod is what Kubernetes says of a pod. It does not prove that the pod's processes live, or that they have ended.
type Pod struct {
	Type
	Meta   `json:"metadata"`
	Spec   PodSpec   `json:"spec"`
	Status PodStatus `json:"status,omitzero"`
}

// Placement is where a pod may run. belay passes the raw values on without reading them.
type Placement struct {
	NodeSelector      map[string]string `json:"nodeSelector,omitempty"`
	Affinity          json.RawMessage   `json:"affinity,omitempty"`
	Tolerations       json.RawMessage   `json:"tolerations,omitempty"`
	Spread            json.RawMessage   `json:"topologySpreadConstraints,omitempty"`
	PriorityClassName string            `json:"priorityClassName,omitempty"`
	RuntimeClassName  string            `json:"runtimeClassName,omitempty"`
	SchedulerName     string            `json:"schedulerName,omitempty"`
	NodeName          string            `json:"nodeName,omitempty"`
}

// Naming is how a pod looks up host names.
type Naming struct {
	DNSPolicy   string          `json:"dnsPolicy,omitempty"`
	DNSConfig   json.RawMessage `json:"dnsConfig,omitempty"`
	HostAliases json.RawMessage `json:"hostAliases,omitempty"`
}

// A PodSpec describes a pod.
type PodSpec struct {
	Placement
	Naming
	RestartPolicy      string       `json:"restartPolicy,omitempty"`
	GraceSeconds       *int64       `json:"terminationGracePeriodSeconds,omitempty"`
	ServiceAccountName string       `json:"serviceAccountName,omitempty"`
	MountToken         *bool        `json:"automountServiceAccountToken,omitempty"`
	ServiceLinks       *bool        `json:"enableServiceLinks,omitempty"`
	HostUsers          *bool        `json:"hostUsers,omitempty"`
	ImagePullSecrets   []Reference  `json:"imagePullSecrets,omitempty"`
	Security           *PodSecurity `json:"securityContext,omitempty"`
	Containers         []Container  `json:"containers"`
	Volumes            []Volume     `json:"volumes,omitempty"`
}

// A Reference names another object in the namespace.
type Reference struct {
	Name string `json:"name"`
}

// PodSecurity is a pod's securityContext.
type PodSecurity struct {
	RunAsNonRoot  bool     `json:"runAsNonRoot,omitempty"`
	RunAsUser     int64    `json:"runAsUser,omitempty"`
	RunAsGroup    int64    `json:"runAsGroup,omitempty"`
	FSGroup       int64    `json:"fsGroup,omitempty"`
	FSGroupChange string   `json:"fsGroupChangePolicy,omitempty"`
	Seccomp       *Profile `json:"seccompProfile,omitempty"`
	AppArmor      *Profile `json:"appArmorProfile,omitempty"`
}

// A Profile chooses a seccomp or an AppArmor profile.
type Profile struct {
	Type string `json:"type"`
	File string `json:"localhostProfile,omitempty"`
}

// A Container is one container of a pod.
type Container struct {
	Name          string             `json:"name"`
	Image         string             `json:"image,omitempty"`
	PullPolicy    string             `json:"imagePullPolicy,omitempty"`
	Command       []string           `json:"command,omitempty"`
	WorkingDir    string             `json:"workingDir,omitempty"`
	Env           []Variable         `json:"env,omitempty"`
	Ports         []Port             `json:"ports,omitempty"`
	Resources     Resources          `json:"resources,omitzero"`
	Mounts        []Mount            `json:"volumeMounts,omitempty"`
	Security      *ContainerSecurity `json:"securityContext,omitempty"`
	MessagePolicy string             `json:"terminationMessagePolicy,omitempty"`
}

// A Port is a port on which a container listens.
type Port struct {
	Name string `json:"name,omitempty"`
	Port int    `json:"containerPort"`
}

// A Variable is an environment variable. Whoever can read the pod can read its value.
type Variable struct {
	Name  string  `json:"name"`
	Value string  `json:"value,omitempty"`
	From  *Source `json:"valueFrom,omitempty"`
}

// A Source takes a variable's value from the pod's own description.
type Source struct {
	Field FieldPath `json:"fieldRef"`
}

// A FieldPath names a field of a pod, such as spec.nodeName.
type FieldPath struct {
	Path string `json:"fieldPath"`
}

// Resources maps names such as cpu and memory to amounts.
type Resources struct {
	Requests map[string]Quantity `json:"requests,omitempty"`
	Limits   map[string]Quantity `json:"limits,omitempty"`
}

// A Quantity is an amount such as 500m or 2Gi.
type Quantity string

// UnmarshalJSON accepts a number too, as Kubernetes does.
func (q *Quantity) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*q = Quantity(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(q))
}

// ContainerSecurity is a container's securityContext.
type ContainerSecurity struct {
	AllowEscalation bool         `json:"allowPrivilegeEscalation"`
	ReadOnlyRoot    bool         `json:"readOnlyRootFilesystem"`
	ProcMount       string       `json:"procMount,omitempty"`
	Capabilities    Capabilities `json:"capabilities"`
}

// Capabilities lists what a container gives up.
type Capabilities struct {
	Drop []string `json:"drop"`
}

// A Mount puts a volume into a container.
type Mount struct {
	Name     string `json:"name"`
	Path     string `json:"mountPath"`
	SubPath  string `json:"subPath,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// A Volume has a name and one source.
type Volume struct {
	Name      string          `json:"name"`
	EmptyDir  *EmptyDir       `json:"emptyDir,omitempty"`
	Secret    *SecretVolume   `json:"secret,omitempty"`
	ConfigMap json.RawMessage `json:"configMap,omitempty"`
	Claim     *ClaimVolume    `json:"persistentVolumeClaim,omitempty"`
	Image     json.RawMessage `json:"image,omitempty"`
}

// An EmptyDir is a folder that lasts as long as its pod.
type EmptyDir struct {
	Medium    string   `json:"medium,omitempty"`
	SizeLimit Quantity `json:"sizeLimit,omitempty"`
}

// A SecretVolume shows a Secret as files.
type SecretVolume struct {
	Name     string `json:"secretName"`
	Mode     int    `json:"defaultMode,omitempty"`
	Optional bool   `json:"optional,omitempty"`
}

// A ClaimVolume is a persistent volume.
type ClaimVolume struct {
	Name     string `json:"claimName"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}
