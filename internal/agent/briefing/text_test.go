package briefing

import (
	"os"
	"strings"
	"testing"
)

func TestAHandoffSavedInAnotherEncodingIsRefusedAlone(t *testing.T) {
	d := Handoffs(t.TempDir())
	write := func(name string) Handoff {
		h, err := d.Write(Briefing{Name: name}, "none", strings.Clone)
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
	h := write("dev")
	if err := os.WriteFile(h.Path, []byte(h.Text+"caf\xe9\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := d.Read("dev"); err == nil || !strings.Contains(err.Error(), "not UTF-8") {
		t.Errorf("Read: %v", err)
	}
	if _, err := d.Read(write("qa").ID); err != nil {
		t.Errorf("another handoff: %v", err)
	}
	if _, err := d.Forget("dev"); err != nil {
		t.Errorf("Forget: %v", err)
	}
}
