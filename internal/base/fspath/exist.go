package fspath

import (
	"errors"
	"io/fs"
	"os"
)

// MayExist reports false only if the path is known not to exist.
func MayExist(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
