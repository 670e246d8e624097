package systemd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/trust"
)

var (
	loginSession = lazy.Regexp(`(?m)/user-\d+\.slice/session-[^/\n]+\.scope(/|$)`)
	userManager  = lazy.Regexp(`(?m)/user@\d+\.service(/|$)`)
)

// Logout checks that a supervisor, and therefore its agents, will survive its user's logout.
func Logout(ctx context.Context, supervisor int) run.Check {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", supervisor))
	return judge(string(cgroups), func() (string, error) {
		loginctl, err := trust.Default().LookPath("loginctl")
		if err != nil {
			return "", err
		}
		// With no session named, show-session shows logind's own settings.
		manager, err := exec.CommandContext(ctx, loginctl, "show-session").Output()
		if err != nil {
			return "", err
		}
		user, err := exec.CommandContext(ctx, loginctl, "show-user", strconv.Itoa(os.Getuid())).Output()
		return string(manager) + string(user), err
	})
}

func judge(cgroups string, logind func() (string, error)) run.Check {
	check := func(result run.CheckResult, detail, fix string) run.Check {
		return run.Check{Name: "logout", Result: result, Detail: detail, Fix: fix}
	}
	const (
		linger  = "loginctl enable-linger"
		service = "belay shutdown, then install the unit as belay service --help says"
	)
	inSession := loginSession().MatchString(cgroups)
	if !inSession && !userManager().MatchString(cgroups) {
		return check(run.Pass, "the supervisor is in no systemd login", "")
	}
	text, err := logind()
	if err != nil {
		return check(run.Warn, "cannot ask loginctl whether systemd ends agents at logout: "+err.Error(),
			"look for KillUserProcesses in /etc/systemd/logind.conf")
	}
	settings := map[string]string{}
	for line := range strings.Lines(text) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		settings[key] = value
	}
	switch {
	case inSession && kills(settings):
		return check(run.Warn,
			"systemd will kill the agents when the login that started the supervisor ends (KillUserProcesses)", service)
	case inSession:
		return check(run.Pass, "systemd leaves this user's processes running", "")
	case settings["Linger"] != "yes":
		return check(run.Warn,
			"systemd will kill the agents at this user's last logout: they run under its user manager, which does not linger",
			linger)
	}
	return check(run.Pass, "the supervisor runs under a user manager that lingers", "")
}

// kills reports whether systemd kills the user's processes at logout. As in logind.conf(5), KillExcludeUsers
// (by default root) overrides KillOnlyUsers, which overrides KillUserProcesses.
func kills(settings map[string]string) bool {
	user := settings["Name"]
	spared := strings.Fields(settings["KillExcludeUsers"])
	only := strings.Fields(settings["KillOnlyUsers"])
	switch {
	case slices.Contains(spared, user) || len(spared) == 0 && user == "root":
		return false
	case len(only) > 0:
		return slices.Contains(only, user)
	}
	return settings["KillUserProcesses"] == "yes"
}
