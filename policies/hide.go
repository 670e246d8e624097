package policies

import (
	"errors"
	"fmt"
	"path"
	"strings"
)

// validateHide checks the entries of sandbox.hide.
func validateHide(entries []string) error {
	if len(entries) > maxEntries {
		return fmt.Errorf("a list may have at most %d entries", maxEntries)
	}
	for _, entry := range entries {
		switch {
		case strings.TrimSpace(entry) == "":
			return errors.New("a path is empty")
		case len(entry) > 4096:
			return errors.New("a path may have at most 4096 bytes")
		case strings.HasPrefix(entry, "!"):
			return fmt.Errorf("%.80q: there are no exceptions, so list only what to hide", entry)
		case strings.Contains(entry, "{") && strings.Contains(entry, ","):
			return fmt.Errorf("%.80q: braces are not expanded, so give each choice an entry", entry)
		}
		for part := range strings.SplitSeq(entry, "/") {
			if _, err := path.Match(part, ""); err != nil {
				return fmt.Errorf("%.80q is not a valid glob", entry)
			}
			if part != "**" && strings.Contains(part, "**") {
				return fmt.Errorf(`%.80q: "**" must stand alone between slashes, as in "**/.env"`, entry)
			}
		}
	}
	return nil
}
