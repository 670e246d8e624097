package confine

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/sandbox/hostrules"
	"github.com/belay/belay/policies"
)

// refusal means that the host does not offer a level.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// Try opens a sandbox and closes it again, and says what it would enforce, and why no more.
func Try(ctx context.Context, s Spec) (Trial, error) {
	b, err := Open(ctx, s)
	if err != nil {
		return Trial{}, err
	}
	t := Trial{Report: b.Report}
	if b.Report.Level < policies.Full {
		t.Causes = append(t.Causes, whyNotFull(s, b.refused[policies.Full]))
	}
	if err := b.refused[policies.Landlock]; err != nil {
		t.Causes = append(t.Causes, whyNotLandlock(s, err))
	}
	if b.Report.Level == policies.Landlock && b.Report.LandlockABI >= abiTCP {
		if err := checkSyscallProxy(); err != nil {
			c := hostrules.Inspect().LacksSyscallProxy(!errors.Is(err, errNoTCPDiag))
			c.What = "there is no syscall proxy: " + c.What
			t.Causes = append(t.Causes, c)
		}
	}
	return t, b.Close(ctx)
}

// whyNotFull explains a refusal of level full, which is nil if that level was not tried.
func whyNotFull(s Spec, refused error) hostrules.Cause {
	if refused == nil {
		return hostrules.Cause{What: fmt.Sprintf("the policy's max_level is %q", s.Max), Fix: "raise max_level"}
	}
	host := hostrules.Inspect()
	c := host.RefusesSetUp()
	// Init's own errors arrive as text, so an errno means that it could not be started.
	if errno, ok := errors.AsType[syscall.Errno](refused); ok {
		c = host.RefusesNamespaces(errno)
	}
	c.What = fmt.Sprintf("%v: %s", refused, c.What)
	return c
}

func whyNotLandlock(s Spec, refused error) hostrules.Cause {
	var c hostrules.Cause
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	switch {
	case errno != 0:
		c = hostrules.Inspect().LacksLandlock(errno)
	case abi < abiTCP:
		c, _ = hostrules.Inspect().OldKernel("that", 6, 7)
	default:
		c = hostrules.Cause{What: fmt.Sprint("the policy's max_landlock_abi is ", s.MaxABI), Fix: "raise it"}
	}
	c.What = fmt.Sprintf("%v: %s", refused, c.What)
	return c
}

// unavailable returns the error for a host that has refused each of the allowed levels.
func unavailable(s Spec, refused map[policies.Level]error) error {
	full := whyNotFull(s, refused[policies.Full])
	var reasons []string
	if s.Max == policies.Full {
		reasons = append(reasons, "level full: "+full.What)
	}
	if err := refused[policies.Landlock]; err != nil {
		reasons = append(reasons, "level landlock: "+whyNotLandlock(s, err).What)
	}
	var accept string
	switch abi := landlockABI(s.MaxABI); {
	case abi == 0:
		accept = `no sandbox with level = "none" under [sandbox] in a policy`
	case s.Min > policies.Landlock:
		accept = `level = "landlock" under [sandbox] in the policy`
	default:
		accept = "an unfiltered network with open = true under [network] in a policy"
	}
	err := fmt.Errorf("cannot build the sandbox: %s", strings.Join(reasons, "; "))
	return hint.With(err, "%s; or accept %s", full.Fix, accept)
}

// blameOldKernel adds the cause to a failure on a kernel that lacks mount_setattr, the newest call that belay needs.
func blameOldKernel(err error) error {
	if c, old := hostrules.Inspect().OldKernel("belay", 5, 12); old {
		return hint.With(fmt.Errorf("%w: %s", err, c.What), "%s", c.Fix)
	}
	return err
}
