package paneproto

import "os"

// PaneEnv is the environment of belay's panes. It is fixed, but for two
// variables that instrumented builds need.
func PaneEnv() map[string]string {
	env := map[string]string{"TERM": "xterm-256color", "LANG": "C.UTF-8", "PATH": "/usr/local/bin:/usr/bin:/bin"}
	for _, name := range []string{"GORACE", "GOCOVERDIR"} {
		if value, ok := os.LookupEnv(name); ok {
			env[name] = value
		}
	}
	return env
}
