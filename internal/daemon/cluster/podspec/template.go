package podspec

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
)

// A Template is the part of a pod that the operator may set.
type Template struct {
	kubeapi.Type
	Meta TemplateMeta `json:"metadata,omitzero"`
	Spec TemplateSpec `json:"spec,omitzero"`
}

// TemplateMeta is a template's metadata. The name is ignored.
type TemplateMeta struct {
	Name        string            `json:"name,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// TemplateSpec is a template's spec.
type TemplateSpec struct {
	kubeapi.Placement
	kubeapi.Naming
	ImagePullSecrets []kubeapi.Reference `json:"imagePullSecrets,omitempty"`
	Volumes          []kubeapi.Volume    `json:"volumes,omitempty"`
	Containers       []TemplateContainer `json:"containers,omitempty"`
}

// A TemplateContainer adds to belay's container. The name is ignored.
type TemplateContainer struct {
	Name       string             `json:"name,omitempty"`
	Image      string             `json:"image,omitempty"`
	PullPolicy string             `json:"imagePullPolicy,omitempty"`
	Env        []kubeapi.Variable `json:"env,omitempty"`
	Resources  kubeapi.Resources  `json:"resources,omitzero"`
	Mounts     []kubeapi.Mount    `json:"volumeMounts,omitempty"`
}

func (t Template) container() TemplateContainer {
	if len(t.Spec.Containers) == 0 {
		return TemplateContainer{}
	}
	return t.Spec.Containers[0]
}

var (
	// templateVariables are the keeper's own settings that are not secret.
	templateVariables = []string{
		"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "TZ", "LANG",
	}
	ownVolumes = []string{DataVolume, "home", "tmp", "work", "ticket", "keys", "shared"}
	// ownDirs hold belay's files, its keys and the programs that it runs outside the sandbox.
	ownDirs = []string{
		DataDir, HomeDir, WorkDir, "/tmp", "/run", "/var/run", "/proc", "/sys", "/bin", "/sbin", "/lib", "/lib64",
		"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/local/bin", "/usr/local/sbin",
	}
)

func (t Template) check() error {
	if t.Kind != "" && t.Kind != "Pod" {
		return fmt.Errorf("its kind is %.40q, and must be Pod", t.Kind)
	}
	for _, keys := range []map[string]string{t.Meta.Labels, t.Meta.Annotations} {
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			if strings.HasPrefix(key, ownPrefix) {
				return fmt.Errorf("it sets %.80q, and names that start with %s are belay's own", key, ownPrefix)
			}
		}
	}
	if len(t.Spec.Containers) > 1 {
		return errors.New("it has more than one container, and another would run outside the sandbox and the lease")
	}
	for _, v := range t.Spec.Volumes {
		if err := checkVolume(v); err != nil {
			return err
		}
	}
	return t.checkContainer()
}

func checkVolume(v kubeapi.Volume) error {
	switch {
	case slices.Contains(ownVolumes, v.Name):
		return fmt.Errorf("it has a volume named %s, as belay has", v.Name)
	case v.Secret != nil:
		return hint.With(fmt.Errorf("its volume %.70q is a Secret, which an agent might be able to read", v.Name),
			"put keys in the Secret %s", SharedSecret)
	}
	return CheckName("volume's name", v.Name)
}

func (t Template) checkContainer() error {
	c := t.container()
	for _, v := range c.Env {
		if !slices.Contains(templateVariables, v.Name) {
			return hint.With(fmt.Errorf("it sets the variable %.60q, and may set only proxies, CAs, TZ and LANG", v.Name),
				"give an agent a variable with --env, and put keys in the Secret %s", SharedSecret)
		}
		if strings.Contains(v.Value, "@") && strings.HasSuffix(strings.ToUpper(v.Name), "_PROXY") {
			return fmt.Errorf("its %s has a user or a password, which anyone who can list pods could read", v.Name)
		}
	}
	for _, m := range c.Mounts {
		if err := t.checkMount(m); err != nil {
			return err
		}
	}
	for _, amount := range []kubeapi.Quantity{c.Resources.Requests["memory"], c.Resources.Limits["memory"]} {
		if _, err := ParseSize(string(amount)); amount != "" && err != nil {
			return err
		}
	}
	return nil
}

func (t Template) checkMount(m kubeapi.Mount) error {
	if !slices.ContainsFunc(t.Spec.Volumes, func(v kubeapi.Volume) bool { return v.Name == m.Name }) {
		return fmt.Errorf("it mounts %.70q, which is not one of its volumes", m.Name)
	}
	at := path.Join("/", m.Path)
	for _, dir := range ownDirs {
		if fspath.Within(at, dir) || fspath.Within(dir, at) {
			return hint.With(fmt.Errorf("it mounts %s at %.200q, and belay relies on %s", m.Name, m.Path, dir),
				"mount it elsewhere, such as /mnt/%s", m.Name)
		}
	}
	return nil
}
