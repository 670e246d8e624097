// Package skill finds and reads skills. A skill is a folder ROOT/ID that has
// instructions in SKILL.md, a corpus described by ground.toml, or both.
package skill
