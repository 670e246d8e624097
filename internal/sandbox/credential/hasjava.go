package credential

import (
	"os/exec"
	"path/filepath"
	"slices"
)

// HasJava reports whether some variables lead to a Java runtime.
func HasJava(env map[string]string) bool {
	return env["JAVA_HOME"] != "" || slices.ContainsFunc(filepath.SplitList(env["PATH"]), func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, "java"))
		return err == nil
	})
}
