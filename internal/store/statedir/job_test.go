package statedir

import (
	"os"
	"testing"
)

func TestAJobHasItsOwnDirectoryAndTheUsersKeys(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	t.Setenv("BELAY_STATE", "")
	under := func(variable, value string) Dir {
		t.Setenv(variable, value)
		dir, err := Default()
		if err == nil {
			err = dir.Make()
		}
		if err != nil {
			t.Fatal(err)
		}
		return dir
	}
	user := under("BELAY_JOB", "")
	if err := os.WriteFile(string(user.Keyring()), []byte("settings"), 0o600); err != nil {
		t.Fatal(err)
	}
	if dir := under("CI_JOB_ID", "1"); dir != user {
		t.Errorf("a job that does not set BELAY_JOB gets %s", dir)
	}
	job, other := under("BELAY_JOB", "../a"), under("BELAY_JOB", "b")
	if job == other || job.Job() == "" || job.Shared() != user || job.SigningKey() != user.SigningKey() {
		t.Errorf("the jobs have %s and %s, and the user %s", job, other, user)
	}
	if keyring, err := os.ReadFile(string(job.Keyring())); string(keyring) != "settings" {
		t.Errorf("the job would not encrypt as the user does: %q, %v", keyring, err)
	}
	if dir := under("BELAY_STATE", string(user)); dir != user {
		t.Errorf("BELAY_STATE gives %s", dir)
	}
}
