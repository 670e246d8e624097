package recipe

import (
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sign"
)

// findSigningKey keeps only the key's path, so that the key stays in the one place where its owner put it.
func (c *capture) findSigningKey() error {
	given := os.Getenv(sign.Variable)
	if given == "" {
		return nil
	}
	if _, err := sign.Load(given); err != nil {
		return err
	}
	path, err := filepath.Abs(given)
	c.SigningKey = sandbox.Real(path)
	return err
}
