package owner

import (
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/model/olimpyx"
)

const (
	credentialFile = "owner-credential"
	vaultFile      = "vault.enc"
)

// Home is the absolute path of an Olimpyx owner home.
type Home string

// DefaultHome returns $OLIMPYX_OWNER_HOME, or else ~/.olimpyx.
func DefaultHome() (Home, error) {
	path, err := fromEnv("OLIMPYX_OWNER_HOME", ".olimpyx")
	return Home(path), err
}

// fromEnv returns the path in a variable, or else one under the user's home.
func fromEnv(variable, standard string) (string, error) {
	if path := os.Getenv(variable); path != "" {
		return filepath.Abs(path)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", hint.With(err, "set %s", variable)
	}
	return filepath.Join(home, standard), nil
}

func (h Home) path(name string) string { return filepath.Join(string(h), name) }

// config is what belay reads of an owner's config.json.
type config struct {
	ServerURL string        `json:"serverUrl"`
	Email     string        `json:"email"`
	Agents    []configAgent `json:"agents"`
	// Only an agent's config has these.
	AgentID        string `json:"agentId"`
	InstallationID string `json:"installationId"`
}

type configAgent struct {
	ID      string `json:"id"`
	AgentID string `json:"agent_id"`
	Home    string `json:"home"`
}

func (h Home) config() (c config, err error) {
	err = readJSON(string(h), olimpyx.ConfigFile, &c)
	if err == nil && (c.AgentID != "" || c.InstallationID != "") {
		err = hint.With(fmt.Errorf("%s is an agent's home, not an owner's", h), "name another with OLIMPYX_OWNER_HOME")
	}
	c.ServerURL = normalURL(c.ServerURL)
	return c, err
}

// readJSON leaves v alone if the file is missing or empty.
func readJSON(dir, name string, v any) error {
	data, err := textfile.ReadSmall(dir, name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return nil
	}
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return hint.With(fmt.Errorf("%s: %w", filepath.Join(dir, name), err), "mend the file, or move it away")
	}
	return nil
}

// merge sets keys in a file that other programs write too, and keeps the rest.
func merge(dir, name string, changes map[string]any) error {
	var existing map[string]json.RawMessage
	if err := readJSON(dir, name, &existing); err != nil {
		return err
	}
	for key, value := range existing {
		if _, changed := changes[key]; !changed {
			changes[key] = value
		}
	}
	return atomicfile.WriteJSON(filepath.Join(dir, name), changes)
}

// token finds the owner's token for a server. It looks in the same places as the reference client, in order.
func (h Home) token(server string) (string, error) {
	token := strings.TrimSpace(os.Getenv("OLIMPYX_OWNER_TOKEN"))
	if token == "" {
		c, err := h.config()
		if err == nil && c.ServerURL == server {
			token, err = h.storedToken()
		}
		if err != nil {
			return "", hint.With(err, "%s", cmp.Or(hint.Of(err), "log in again with belay owner login --server "+server))
		}
	}
	if !olimpyx.IsToken(token) {
		return "", hint.With(fmt.Errorf("%s holds no login to %s", h, server),
			"log in with belay owner login --server %s, or act on the embedded hub with --local", server)
	}
	return token, nil
}

func (h Home) storedToken() (string, error) {
	token, err := textfile.ReadSmall(string(h), credentialFile)
	if !errors.Is(err, fs.ErrNotExist) {
		return string(token), err
	}
	var vault struct{ IV, Tag, Data []byte }
	if err := readJSON(string(h), vaultFile, &vault); err != nil || vault.Data == nil {
		return "", err
	}
	var content struct {
		Owner struct {
			Token string `json:"access_token"`
		} `json:"owner"`
	}
	plain, err := unseal(append(append(vault.IV, vault.Data...), vault.Tag...))
	if err != nil {
		return "", fmt.Errorf("cannot open %s: %w", h.path(vaultFile), err)
	}
	// Drop the error, which could quote a password. The caller reports the missing token.
	_ = json.Unmarshal(plain, &content)
	return content.Owner.Token, nil
}

// unseal decrypts an AES-GCM nonce, ciphertext and tag with the reference client's master key.
func unseal(sealed []byte) ([]byte, error) {
	path, err := fromEnv("OLIMPYX_MASTER_KEY", ".config/olimpyx/master.key")
	if err != nil {
		return nil, err
	}
	key, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, err
	}
	return gcm.Open(nil, nil, sealed, nil)
}
