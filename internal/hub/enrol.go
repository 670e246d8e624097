package hub

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/atomicfile"
	"github.com/belay/belay/internal/flock"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/wire"
)

// Enrol makes home the participant home of a new agent of the local owner, who
// reaches the hub at serverURL. It does nothing if home holds an identity that
// the hub knows, and refuses to overwrite one for another serverURL. It is safe
// to race, and to repeat after a kill.
func (h *Hub) Enrol(ctx context.Context, home, name, serverURL string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := h.enrol(ctx, home, name, serverURL); err != nil {
		return fmt.Errorf("cannot enrol %s: %w", name, err)
	}
	return nil
}

func (h *Hub) enrol(ctx context.Context, home, name, serverURL string) error {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	lock, err := flock.Wait(ctx, filepath.Join(home, ".enrol.lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	found, token, err := readHome(home)
	if err != nil {
		return err
	}

	known := wire.Config{ServerURL: serverURL, ProfileRevision: 1}
	err = h.db.QueryRowContext(ctx, `SELECT id, installation_id, owner_id FROM agents WHERE token_hash = ?`, hash(token)).
		Scan(&known.AgentID, &known.InstallationID, &known.OwnerID)
	switch {
	case err == nil && known.AgentID == found.AgentID:
		return nil
	case err == nil: // only the config was lost
		return atomicfile.WriteJSON(filepath.Join(home, wire.ConfigFile), known)
	case !errors.Is(err, sql.ErrNoRows):
		return err
	case found.ServerURL != "" && found.ServerURL != serverURL:
		return hint.With(fmt.Errorf("%s holds an identity on another hub", home), "move it away, or use it with --identity")
	}
	return h.addAgent(ctx, home, name, serverURL)
}

// readHome returns as much of an identity as home holds.
func readHome(home string) (config wire.Config, token string, err error) {
	data, err := wire.ReadHomeFile(home, wire.ConfigFile)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &config)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, "", fmt.Errorf("%s: %w", filepath.Join(home, wire.ConfigFile), err)
	}
	data, err = wire.ReadHomeFile(home, wire.CredentialFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config, "", err
	}
	return config, string(data), nil
}

// addAgent writes the row last, so that a kill leaves no agent without a home:
// only files that the hub does not know, which the next Enrol replaces.
func (h *Hub) addAgent(ctx context.Context, home, name, serverURL string) error {
	token := newToken()
	config := wire.Config{ServerURL: serverURL, AgentID: newID("agt"), InstallationID: newID("inst"), ProfileRevision: 1}
	if err := h.db.QueryRowContext(ctx, `SELECT id FROM owners WHERE local`).Scan(&config.OwnerID); err != nil {
		return err
	}
	if err := os.Chmod(home, 0o700); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(home, wire.CredentialFile), []byte(token)); err != nil {
		return err
	}
	if err := atomicfile.WriteJSON(filepath.Join(home, wire.ConfigFile), config); err != nil {
		return err
	}
	_, err := h.db.ExecContext(ctx,
		`INSERT INTO agents (id, owner_id, installation_id, name, token_hash, created_at) VALUES (?, ?, ?, ?, ?, ?)`,
		config.AgentID, config.OwnerID, config.InstallationID, name, hash(token), time.Now().UnixNano())
	return err
}
