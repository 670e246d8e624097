package resolve

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/skill"
	"github.com/belay/belay/internal/model/spec"
)

// maxSkills keeps a briefing well under the limit on a prompt.
const maxSkills = 12

// LoadSkills reads each skill from the first of these projects that has it, or else from the user's skills
// folder.
func LoadSkills(ids []string, projects ...string) (skills []spec.Skill, err error) {
	for _, id := range ids {
		id = strings.TrimSpace(id)
		if err := skill.CheckID(id); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(skills, func(s spec.Skill) bool { return s.ID == id }) {
			continue
		}
		skills = append(skills, skill.Load(skill.Roots(projects...), id))
		if len(skills) > maxSkills {
			return nil, fmt.Errorf("an agent may have at most %d skills", maxSkills)
		}
	}
	return skills, nil
}

// takeSkills stores the text of the skills, so that an agent which edits one does not change what a restart
// tells it. It also lets the agent read their folders.
func (c *capture) takeSkills() (err error) {
	project := "."
	if team := c.spec.Origin.Team; team != "" {
		project = filepath.Dir(team)
	}
	for _, root := range skill.Roots(project, c.spec.Dir) {
		if err := c.ledger.Check(root); err != nil && len(c.spec.Skills) > 0 {
			return fmt.Errorf("cannot look for skills in %s: %w", root, err)
		}
	}
	c.Skills, err = LoadSkills(c.spec.Skills, project, c.spec.Dir)
	for _, s := range c.Skills {
		if s.Dir != "" && !slices.Contains(c.Asked.Read, s.Dir) {
			c.Asked.Read = append(slices.Clip(c.Asked.Read), s.Dir)
		}
	}
	return err
}

// SkillRoots returns the value of skill.RootsVariable: the folders that hold the agent's skills, and the skills
// folder in its directory.
func SkillRoots(r spec.Resolved) string {
	var roots []string
	for _, s := range r.Skills {
		if root := filepath.Dir(s.Dir); s.Dir != "" && !slices.Contains(roots, root) {
			roots = append(roots, root)
		}
	}
	return strings.Join(append(roots, skill.Roots(r.View.Dir)[0]), string(filepath.ListSeparator))
}
