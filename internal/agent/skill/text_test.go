package skill

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASkillThatIsEmptyOrNotUTF8IsAProblem(t *testing.T) {
	for text, want := range map[string]string{
		"# Menu\nServe the caf\xe9.":        "SKILL.md:2: the text is not UTF-8",
		"---\ndescription: caf\xe9\n---\nx": "SKILL.md:2: the text is not UTF-8",
		"M\x00e\x00n\x00u\x00":              "SKILL.md:1: the text is not UTF-8",
		"\xff\xfec\x00a\x00f\x00\xe9\x00":   "",
		"\ufeff\r\n":                        "SKILL.md is empty",
		// These are cut inside a character, which is not their fault.
		strings.Repeat("é", 2*MaxBody):        "",
		"ab" + strings.Repeat("é", 2*MaxBody): "",
	} {
		root := t.TempDir()
		if err := os.Mkdir(filepath.Join(root, "menu"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, "menu", File), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		s := Load([]string{root}, "menu")
		if s.Problem != want || (want == "") != strings.Contains(s.Body, "é") {
			t.Errorf("%+.30q: the problem is %q, and the body %.30q", text, s.Problem, s.Body)
		}
	}
}
