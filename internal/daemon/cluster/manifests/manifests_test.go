package manifests

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/daemon/cluster/podspec"
)

func options() Options {
	config := podspec.Config{Namespace: "007", Image: "no", Level: podspec.LevelLandlock, Lease: time.Minute}
	return Options{Config: config, Storage: DefaultStorage}
}

func TestEveryObjectIsInTheNamespace(t *testing.T) {
	text, err := Render(options())
	if err != nil {
		t.Fatal(err)
	}
	var kinds []string
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var object struct {
			Kind     string
			Metadata struct{ Namespace any }
		}
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil || object.Metadata.Namespace != "007" {
			t.Fatalf("%+v, %v", object, err)
		}
		kinds = append(kinds, object.Kind)
	}
	want := "ServiceAccount ServiceAccount Role RoleBinding Role Service StatefulSet NetworkPolicy NetworkPolicy"
	if got := strings.Join(kinds, " "); got != want {
		t.Errorf("the objects are %s", got)
	}
	if !strings.Contains(text, `image: "no"`) {
		t.Errorf("kubectl would read the image as a boolean:\n%s", text)
	}
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"namespace":       func(o *Options) { o.Namespace = "a\nkind: Secret" },
		"image":           func(o *Options) { o.Image = "https://registry/belay" },
		"pull policy":     func(o *Options) { o.PullPolicy = "never" },
		"level":           func(o *Options) { o.Level = "none" },
		"seccomp profile": func(o *Options) { o.SeccompProfile = "/var/lib/kubelet/seccomp/belay.json" },
		"lease":           func(o *Options) { o.Lease = time.Second },
		"size":            func(o *Options) { o.Storage = "20GB" },
		"storage class":   func(o *Options) { o.StorageClass = "Fast SSD" },
		"network":         func(o *Options) { o.Reach = []string{"10.1.2.3/8"} },
	} {
		o := options()
		change(&o)
		if text, err := Render(o); err == nil || !strings.Contains(err.Error(), want) || text != "" {
			t.Errorf("%s: %v", want, err)
		}
	}
}
