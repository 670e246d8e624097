package evidence

import "fmt"

// changeWords says what a run changed, and where it left the repository.
func (c *Closing) changeWords() []string {
	changes := c.Changes
	if changes == nil {
		return []string{when(c.ChangesError != "", "not known: "+c.ChangesError)}
	}
	var paths []string
	for _, f := range changes.Files[:min(len(changes.Files), maxNamed)] {
		paths = append(paths, f.Path)
	}
	names := some(paths) + when(changes.Total.Files > len(paths), ", …")
	moved := changes.HeadCommit != c.Head || changes.Branch != "" && changes.Branch != c.Branch
	ended := Join(" ", "ended", when(changes.Branch != "", "on "+changes.Branch),
		when(changes.HeadCommit != "", fmt.Sprintf("at %.7s", changes.HeadCommit)))
	parts := []string{
		Join(": ", changes.Total.String(), names),
		when(len(c.Commits) > 0, Count(len(c.Commits), "commit")),
		when(moved && changes.HeadCommit != "", ended),
	}
	return append(parts, changes.Notes...)
}
