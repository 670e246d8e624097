package olimpyx

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/base/textfile"
)

// The files of a participant home.
const (
	ConfigFile     = "config.json"
	CredentialFile = "credential"
)

// Config is the content of ConfigFile.
type Config struct {
	ServerURL       string `json:"serverUrl"`
	InstallationID  string `json:"installationId"`
	AgentID         string `json:"agentId"`
	ProfileRevision int    `json:"profileRevision"`
	OwnerID         string `json:"ownerId,omitempty"`
}

// ReadHomeFile reads a file of a participant home, without the byte order mark
// and the outer white space that editors add.
func ReadHomeFile(home, name string) ([]byte, error) {
	path := filepath.Join(home, name)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return nil, fmt.Errorf("%s is not a regular file of at most 1 MiB", path)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		err = textfile.Check(path, data)
	}
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))), err
}
