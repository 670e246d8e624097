package manifests

import (
	_ "embed"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"text/template"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
)

//go:embed manifests.yaml
var text string

// DefaultStorage is the size of the controller's volume.
const DefaultStorage = "20Gi"

// Options are the choices of one installation.
type Options struct {
	podspec.Config
	// CreateNamespace adds the namespace, with the strictest Pod Security profile that the level allows.
	CreateNamespace bool
	Storage         string
	// StorageClass is empty for the cluster's default.
	StorageClass string
	// Reach lists private networks that agents' pods may connect to, such as 10.2.0.0/16.
	Reach []string
}

// A Right is what may be done with one kind of object. If Name is set, it holds for that object alone.
type Right struct {
	Resource, Name string
	Verbs          []string
}

// ControllerRights returns all that the controller may do. It cannot read a Secret.
func ControllerRights() []Right {
	return []Right{
		{Resource: "pods", Verbs: []string{"create", "delete", "list", "watch"}},
		{Resource: "secrets", Verbs: []string{"create", "delete"}},
		{Resource: "services", Name: podspec.ControllerName, Verbs: []string{"get"}},
	}
}

// values is what manifests.yaml reads.
type values struct {
	Options
	SecurityProfile string
	Rights          []Right
	Port            int
	// Pod is the controller's pod as indented YAML.
	Pod string
}

// Render returns the YAML for an installation.
func Render(o Options) (string, error) {
	if err := o.check(); err != nil {
		return "", err
	}
	v := values{Options: o, SecurityProfile: "restricted", Rights: ControllerRights(), Port: podspec.ControllerPort}
	if o.Level == podspec.LevelFull {
		v.SecurityProfile = "privileged"
	}
	pod, err := podspec.Controller(o.Config)
	if err != nil {
		return "", err
	}
	if v.Pod, err = indented(pod, "    "); err != nil {
		return "", err
	}
	t, err := template.New("manifests").Funcs(template.FuncMap{
		"quote":     strconv.Quote,
		"join":      strings.Join,
		"namespace": func() string { return strconv.Quote(o.Namespace) },
	}).Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = t.Execute(&out, v)
	return out.String(), err
}

func (o Options) check() error {
	if err := o.Check(); err != nil {
		return err
	}
	if _, err := podspec.ParseSize(o.Storage); err != nil {
		return err
	}
	for part := range strings.SplitSeq(o.StorageClass, ".") {
		if err := podspec.CheckName("storage class", part); o.StorageClass != "" && err != nil {
			return err
		}
	}
	for _, network := range o.Reach {
		if prefix, err := netip.ParsePrefix(network); err != nil || prefix != prefix.Masked() {
			return hint.With(fmt.Errorf("cannot use %.60q as a network", network),
				"write it as 10.2.0.0/16, or as 10.2.3.4/32 for one address")
		}
	}
	return nil
}
