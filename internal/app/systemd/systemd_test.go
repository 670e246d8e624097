package systemd

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

func TestLogout(t *testing.T) {
	const (
		session = "0::/user.slice/user-1000.slice/session-4.scope\n"
		manager = "0::/user.slice/user-1000.slice/user@1000.service/app.slice/belay.service\n"
	)
	for _, c := range []struct{ cgroups, logind, warning string }{
		{"0::/\n", "", ""},
		{"0::/system.slice/cron.service\n", "", ""},
		{session, "", "cannot ask"},
		{session, "KillUserProcesses=no Name=ops", ""},
		{session, "KillUserProcesses=yes Name=ops Linger=yes", "KillUserProcesses"},
		{"1:name=systemd:/user.slice/user-1000.slice/session-c2.scope\n0::/\n", "KillUserProcesses=yes Name=ops", "KillUserProcesses"},
		{session, "KillUserProcesses=yes Name=root", ""},
		{session, "KillUserProcesses=yes KillExcludeUsers=ops Name=root", "KillUserProcesses"},
		{session, "KillUserProcesses=yes KillExcludeUsers=ops Name=ops", ""},
		{session, "KillUserProcesses=no KillOnlyUsers=ops Name=ops", "KillUserProcesses"},
		{session, "KillUserProcesses=yes KillOnlyUsers=guest Name=ops", ""},
		{manager, "KillUserProcesses=no Linger=no", "does not linger"},
		{manager, "KillUserProcesses=yes Linger=yes", ""},
	} {
		got := judge(c.cgroups, func() (string, error) {
			if c.logind == "" {
				return "", errors.New("no bus")
			}
			return strings.ReplaceAll(c.logind, " ", "\n"), nil
		})
		if warned := got.Result == run.Warn; warned != (c.warning != "") || warned != (got.Fix != "") || !strings.Contains(got.Detail, c.warning) {
			t.Errorf("%q with %q: %+v", c.cgroups, c.logind, got)
		}
	}
}

func TestSystemdReadsTheUnit(t *testing.T) {
	dir := t.TempDir()
	executable, path := filepath.Join(dir, "my 100%h $belay"), filepath.Join(dir, "belay.service")
	text, err := Unit(executable, `/srv/a "b" \c %h $d`)
	if err := errors.Join(err, os.WriteFile(executable, nil, 0o700), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
	verify := exec.Command(testenv.Program(t, "systemd-analyze"), "verify", "--user", path)
	verify.Env = []string{"XDG_RUNTIME_DIR=" + dir, "HOME=" + dir, "SYSTEMD_LOG_LEVEL=debug", "DBUS_SYSTEM_BUS_ADDRESS=unix:path=" + dir + "/none"}
	out, err := verify.CombinedOutput()
	if err != nil || !strings.Contains(string(out), `Environment: BELAY_STATE=/srv/a "b" \c %h $d`+"\n") || strings.Contains(string(out), path+":") {
		t.Errorf("%v\n%s", err, out)
	}
	if _, err := Unit("/bin/belay", "/srv/a\nExecStartPre=/bin/false"); err == nil {
		t.Error("a path added a line")
	}
}
