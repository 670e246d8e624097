package panehost

import (
	"os/exec"
	"strings"
	"testing"
)

// reviewedVT is the version of x/vt whose private fields emulator.go was written against.
const reviewedVT = "v0.1.1"

// A new version can keep a field's name and change its meaning, which neither the compiler nor reflection notices.
func TestEmulatorVersionWasReviewed(t *testing.T) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Version}}", "github.com/charmbracelet/x/vt").Output()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.TrimSpace(string(out)); got != reviewedVT {
		t.Errorf("x/vt is now %s: check each use of privateField against its source, then update reviewedVT", got)
	}
}
