package resolve

import (
	"os"
	"testing"
)

// TestMain keeps the tests from the default policy of whoever runs them.
func TestMain(m *testing.M) {
	if err := os.Setenv("XDG_CONFIG_HOME", "/nonexistent"); err != nil {
		panic(err)
	}
	m.Run()
}
