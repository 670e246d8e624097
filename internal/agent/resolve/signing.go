package resolve

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/store/sign"
)

// findSigningKey keeps only the key's path, so that the key stays in the one place where its owner put it.
func (c *capture) findSigningKey() error {
	given := os.Getenv(sign.Variable)
	if given == "" {
		return nil
	}
	if err := c.ledger.Check(given); err != nil {
		return fmt.Errorf("cannot use %s: %w", sign.Variable, err)
	}
	if _, err := sign.Load(given); err != nil {
		return err
	}
	path, err := filepath.Abs(given)
	c.SigningKey = fspath.Real(path)
	return err
}
