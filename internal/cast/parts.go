package cast

import (
	"io"
	"os"

	"github.com/belay/belay/internal/nolink"
)

// Parts lists the files of the recording at path, oldest first. Each plays by itself.
func Parts(path string) (parts []string) {
	for _, part := range []string{path + ".1", path} {
		if _, err := os.Lstat(part); err == nil {
			parts = append(parts, part)
		}
	}
	return parts
}

// Copy writes the plain text of one of Parts to w, and returns its digest.
func Copy(w io.Writer, part string) (nolink.Digest, error) { return nolink.Copy(w, part, 8*Limit) }
