package setup

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
)

func (f *finding) askGo(ctx context.Context) bool {
	program := f.program("go")
	if program == "" {
		return false
	}
	// Even "go env" counts its use in the user's config folder, and may start a process to upload the counts.
	telemetry := filepath.Join(f.scratch, "telemetry")
	if os.Mkdir(telemetry, 0o700) == nil {
		_ = os.WriteFile(filepath.Join(telemetry, "mode"), []byte("off"), 0o600)
	}
	out, ok := f.answer(ctx, question{
		program: program,
		args:    []string{"env", "-json", "GOPROXY", "GOSUMDB", "GONOPROXY"},
		env:     []string{"TEST_TELEMETRY_DIR=" + telemetry, "GOTOOLCHAIN=local", "GOCACHE=off"},
	})
	var env struct{ GOPROXY, GOSUMDB, GONOPROXY string }
	if !ok || json.Unmarshal([]byte(out), &env) != nil {
		return true
	}
	for proxy := range strings.FieldsFuncSeq(env.GOPROXY, func(c rune) bool { return c == ',' || c == '|' }) {
		if strings.Contains(proxy, ".") || strings.Contains(proxy, ":") { // otherwise it is direct or off
			f.addSite(withScheme(proxy), builtIn)
		}
	}
	// It is "off", or a name with an optional key, and then an optional URL.
	if words := strings.Fields(env.GOSUMDB); len(words) > 1 {
		f.addSite(withScheme(words[1]), configured)
	} else if name, _, _ := strings.Cut(env.GOSUMDB, "+"); name != "off" {
		f.addSite(withScheme(name), builtIn)
	}
	for pattern := range strings.SplitSeq(env.GONOPROXY, ",") {
		if host, _, _ := strings.Cut(strings.TrimSpace(pattern), "/"); strings.Contains(host, ".") {
			f.addSite(withScheme(host), privateModules)
		}
	}
	return true
}

const privateModules role = "its private modules"

func withScheme(address string) string {
	if strings.Contains(address, "://") {
		return address
	}
	return "https://" + strings.TrimSpace(address)
}
