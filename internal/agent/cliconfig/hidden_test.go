package cliconfig

import (
	"testing"

	"github.com/belay/belay/internal/model/spec"
)

func TestWhatThePolicyHidesIsNotCopied(t *testing.T) {
	t.Parallel()
	u := newUser(t, "claude")
	u.write(".claude/CLAUDE.md", "Be brief. @~/notes/diary.md", "notes/diary.md", "PRIVATE",
		".claude/skills/open/SKILL.md", "open", ".claude/skills/payroll/SKILL.md", "PRIVATE")
	u.launch.View.HidePatterns = []spec.HidePattern{
		{Entry: "~/notes", Dir: u.home, Parts: []string{"notes"}},
		{Entry: "~/**/payroll", Dir: u.home, Parts: []string{spec.AnyDepth, "payroll"}},
	}
	files, notes := u.start()
	u.expect(files, "Be brief.", "skills/open", "!PRIVATE")
	u.expect(notes, "payroll", spec.Hidden)
}
