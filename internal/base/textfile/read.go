package textfile

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
)

// ReadSmall reads the file name in dir, which must be a regular file of at most 1 MiB of UTF-8 text.
// It drops the byte order mark and the outer white space that editors add.
func ReadSmall(dir, name string) ([]byte, error) {
	path := filepath.Join(dir, name)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return nil, fmt.Errorf("%s is not a regular file of at most 1 MiB", path)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = Check(path, data)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))), err
}
