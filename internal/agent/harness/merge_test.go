package harness

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/belay/belay/internal/model/profile"
)

// patched launches a profile that has only this patch, and returns the file.
func patched(t *testing.T, home, name, patch string) object {
	t.Helper()
	setup := profile.Setup{Files: []profile.File{{Path: name, Merge: true, Text: patch}}}
	h, err := New(profile.Profile{Version: profile.Version, Name: "x", HostKind: "other", Launch: setup})
	must(t, err)
	_, _, err = h.Prepare(Launch{Home: home})
	must(t, err)
	return parsed(t, name, read(t, filepath.Join(home, name)))
}

func parsed(t *testing.T, name, text string) (config object) {
	t.Helper()
	must(t, unmarshalConfig(name, []byte(text), &config))
	return config
}

func TestNumbersStayNumbersInTOML(t *testing.T) {
	home := t.TempDir()
	write(t, home+"/c.toml", "day = 2026-01-02\nwhole = 2.0\n")
	got := patched(t, home, "c.toml",
		`{"big": 9007199254740993, "text": "7", "t": {"half": -0.5, "one": 1.0, "list": [1, 2e3]}, "rows": [{"n": 3}]}`)
	want := parsed(t, "c.toml", `
		day = 2026-01-02
		whole = 2.0
		big = 9007199254740993
		text = "7"
		t = {half = -0.5, one = 1.0, list = [1, 2000.0]}
		rows = [{n = 3}]`)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestALaunchTakesBackTheLastPatch(t *testing.T) {
	const patch = `{"auth": {"type": "key", "tries": 3}, "dirs": {"/a": {"trust": true}}, "theme": "dark"}`
	for name, c := range map[string]struct{ before, between, want string }{
		"c.json": {
			before:  `{"auth": {"type": "login"}}`,
			between: `{"auth": {"type": "key", "tries": 3}, "dirs": {"/a": {"trust": true}}, "theme": "own", "new": 1}`,
			want:    `{"auth": {"type": "login"}, "dirs": {"/b": {"trust": true}}, "theme": "own", "new": 1}`,
		},
		"d/c.toml": {
			before:  "auth.type = 'login'",
			between: "auth = {type = 'key', tries = 3}\ndirs.'/a'.trust = true\ntheme = 'own'\nnew = 1",
			want:    "auth.type = 'login'\ndirs.'/b'.trust = true\ntheme = 'own'\nnew = 1",
		},
	} {
		home := t.TempDir()
		write(t, filepath.Join(home, name), c.before)
		patched(t, home, name, patch)
		patched(t, home, name, patch)
		write(t, filepath.Join(home, name), c.between)
		got := patched(t, home, name, `{"dirs": {"/b": {"trust": true}}}`)
		if !reflect.DeepEqual(got, parsed(t, name, c.want)) {
			t.Errorf("%s is %v", name, got)
		}
	}
}

func TestASpoiltRecordOfAPatchIsIgnored(t *testing.T) {
	for _, record := range []string{"{[", "null", `{"set": 1}`, `{"set": {"gone": null}, "replaced": {"gone": 1}}`} {
		home := t.TempDir()
		write(t, filepath.Join(home, patchDir, "c.json"), record)
		if got := patched(t, home, "c.json", `{"a": true}`); !reflect.DeepEqual(got, object{"a": true}) {
			t.Errorf("after %s the file is %v", record, got)
		}
	}
}

func TestAnOversizeConfigurationIsKeptWhole(t *testing.T) {
	home := t.TempDir()
	write(t, home+"/c.json", "{}")
	must(t, os.Truncate(home+"/c.json", maxConfig+1))
	patched(t, home, "c.json", "{}")
	if kept := len(read(t, home+"/c.json.broken")); kept != maxConfig+1 {
		t.Errorf("%d bytes were kept", kept)
	}
}
