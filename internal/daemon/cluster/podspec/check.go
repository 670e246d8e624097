package podspec

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
)

// The bounds of a lease. A shorter one would not outlast a restart of the controller.
const (
	minLease = 10 * time.Second
	maxLease = time.Hour
)

var (
	dnsLabel  = lazy.Regexp(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)
	imageName = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9._:@-]*(/[A-Za-z0-9][A-Za-z0-9._:@-]*)*$`)
)

// CheckName returns an error if name cannot be that of a namespace or a pod, whichever kind says.
func CheckName(kind, name string) error {
	if len(name) > 63 || !dnsLabel().MatchString(name) {
		return hint.With(fmt.Errorf("cannot use %.70q as a %s", name, kind),
			"it may have up to 63 lower-case letters, digits and hyphens, and no hyphen at either end")
	}
	return nil
}

// Check returns an error for the first setting that cannot work.
func (c Config) Check() error {
	if err := CheckName("namespace", c.Namespace); err != nil {
		return err
	}
	switch {
	case !imageName().MatchString(c.Image):
		return hint.With(fmt.Errorf("cannot use %.200q as an image", c.Image), "write it as REGISTRY/NAME:TAG")
	case !slices.Contains([]string{"", "Always", "IfNotPresent", "Never"}, c.PullPolicy):
		return fmt.Errorf("cannot use the pull policy %.60q: it is Always, IfNotPresent or Never", c.PullPolicy)
	case c.Level != LevelLandlock && c.Level != LevelFull:
		return fmt.Errorf("cannot use the level %.60q: in a pod it is landlock or full", c.Level)
	case c.SeccompProfile != "" && !filepath.IsLocal(c.SeccompProfile):
		return hint.With(fmt.Errorf("cannot use %.200q as a seccomp profile", c.SeccompProfile),
			"give its path below the kubelet's seccomp folder: belay.json for /var/lib/kubelet/seccomp/belay.json")
	case c.Lease < minLease || c.Lease > maxLease:
		return fmt.Errorf("cannot use a lease of %s: it must be from %s to %s", c.Lease, minLease, maxLease)
	}
	return c.Template.check()
}
