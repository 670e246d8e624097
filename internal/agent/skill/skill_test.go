package skill

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func write(t *testing.T, root, id, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Join(root, id), 0o700), os.WriteFile(filepath.Join(root, id, File), []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestFrontMatter(t *testing.T) {
	root := t.TempDir()
	for text, want := range map[string]string{
		"---\nname: Go\ndescription: Use when: testing\n---\n\nBody\n---\nmore\n":                  "Go|Use when: testing|Body\n---\nmore",
		"\ufeff--- \r\nname: \"Go\"\r\ndescription: >-\r\n  two\r\n  lines\r\nx: y\r\n---\r\nBody": "Go|two lines|Body",
		"---\nmetadata:\n  name: inner\ndescription: 'it''s'\n---":                                 "s|it's|",
		"---\n---\nBody":     "s||Body",
		"# Title\nname: no":  "s||# Title\nname: no",
		"\xff\xfeH\x00i\x00": "s||Hi",
	} {
		write(t, root, "s", text)
		if s := Load([]string{root}, "s"); s.Name+"|"+s.Description+"|"+s.Body != want || s.Cut {
			t.Errorf("%q gave %+v", text, s)
		}
	}
	write(t, root, "s", "x"+strings.Repeat("é", MaxBody))
	if s := Load([]string{root}, "s"); !s.Cut || len(s.Body) != MaxBody-1 {
		t.Errorf("a long body has %d bytes, and cut is %t", len(s.Body), s.Cut)
	}
}

func TestASkillStaysUnderItsRoot(t *testing.T) {
	top := t.TempDir()
	root := filepath.Join(top, "skills")
	write(t, top, "outside", "private")
	write(t, root, "good", "first")
	write(t, top, "good", "second")
	if err := errors.Join(
		os.Symlink("../outside", filepath.Join(root, "folder")),
		os.Mkdir(filepath.Join(root, "file"), 0o700), os.Symlink("../../outside/"+File, filepath.Join(root, "file", File)),
		os.Mkdir(filepath.Join(root, "pipe"), 0o700), syscall.Mkfifo(filepath.Join(root, "pipe", File), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{"../outside", "folder", "file", "pipe", "missing", "Good", "good\n", ""} {
		if s := Load([]string{root}, id); s.Problem == "" || s.Body+s.Dir != "" {
			t.Errorf("%q gave %+v", id, s)
		}
	}
	if s := Load([]string{root, top}, "good"); s.Body != "first" {
		t.Errorf("got %+v", s)
	}
}
