package herdr

import (
	"cmp"
	"path/filepath"
)

// Socket returns the path at which herdr's own CLI would look for its server.
func Socket(getenv func(string) string) string {
	if path := getenv("HERDR_SOCKET_PATH"); path != "" {
		return path
	}
	config := getenv("XDG_CONFIG_HOME")
	if home := getenv("HOME"); config == "" && home != "" {
		config = filepath.Join(home, ".config")
	}
	dir := filepath.Join(cmp.Or(config, getenv("TMPDIR"), "/tmp"), "herdr")
	if session := getenv("HERDR_SESSION"); session != "" && session != "default" {
		dir = filepath.Join(dir, "sessions", session)
	}
	return filepath.Join(dir, "herdr.sock")
}
