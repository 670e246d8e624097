package participant

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/model/olimpyx"
)

// Identity is an agent enrolled on a hub. Only LoadIdentity makes one that can
// begin a session.
type Identity struct {
	ServerURL       string
	AgentID         string
	InstallationID  string
	ProfileRevision int
	// OwnerID may be empty.
	OwnerID string
	// Poll is the longest time between two polls, for a hub that does not hold polls open.
	Poll time.Duration

	home  string
	token *string // a pointer, so that fmt prints only an address
}

// LoadIdentity reads an Olimpyx participant home, and never writes to it. A
// serverUrl of the form unix:PATH names the embedded hub's socket, relative to
// the home.
func LoadIdentity(home string) (Identity, error) {
	id, err := readIdentity(home)
	if err == nil {
		return id, nil
	}
	if hint.Of(err) == "" {
		err = hint.With(err, "name a participant home: a directory with the %s and %s that Olimpyx wrote at enrolment",
			olimpyx.ConfigFile, olimpyx.CredentialFile)
	}
	return Identity{}, fmt.Errorf("cannot load the identity in %s: %w", home, err)
}

// Embedded reports whether the identity is on belay's embedded hub, by its socket.
func (id Identity) Embedded() bool { return locate(id.ServerURL, id.home).embedded() }

func readIdentity(home string) (Identity, error) {
	home, err := filepath.Abs(home)
	if err != nil {
		return Identity{}, err
	}
	config, err := readConfig(home)
	if err != nil {
		return Identity{}, err
	}
	credential, err := readHomeFile(home, olimpyx.CredentialFile)
	if err != nil {
		return Identity{}, err
	}
	token := string(credential)
	if !olimpyx.IsToken(token) {
		return Identity{}, fmt.Errorf("%s does not hold a bare agent token", olimpyx.CredentialFile)
	}
	return Identity{
		ServerURL:       config.ServerURL,
		AgentID:         config.AgentID,
		InstallationID:  config.InstallationID,
		ProfileRevision: max(config.ProfileRevision, 1),
		OwnerID:         config.OwnerID,
		Poll:            time.Duration(cmp.Or(config.PollSeconds, 5) * float64(time.Second)),
		home:            home,
		token:           &token,
	}, nil
}

type config struct {
	olimpyx.Config
	// PollSeconds is a belay extension, which Olimpyx's client leaves alone.
	PollSeconds float64 `json:"pollSeconds"`
}

func readConfig(home string) (config, error) {
	data, err := readHomeFile(home, olimpyx.ConfigFile)
	if err != nil {
		return config{}, err
	}
	var file struct {
		config
		// Only an owner's config has these, and an old one has no kind.
		Kind  string `json:"kind"`
		Email string `json:"email"`
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return config{}, fmt.Errorf("%s: %w", olimpyx.ConfigFile, err)
	}
	switch {
	case file.AgentID == "" && file.InstallationID == "" && (file.Kind != "" || file.Email != ""):
		return config{}, hint.With(errors.New("it is an owner's home, not an agent's"),
			"name one agent's home, such as a directory in %s", filepath.Join(home, "agents"))
	case !olimpyx.IsIdent(file.AgentID):
		return config{}, fmt.Errorf("%s has no valid agentId", olimpyx.ConfigFile)
	case !olimpyx.IsIdent(file.InstallationID):
		return config{}, fmt.Errorf("%s has no valid installationId", olimpyx.ConfigFile)
	case file.PollSeconds != 0 && (file.PollSeconds < 0.1 || file.PollSeconds > 30):
		return config{}, hint.With(fmt.Errorf("%s has no valid pollSeconds", olimpyx.ConfigFile),
			"write a number from 0.1 to 30, or leave it out for 5")
	case !isServerURL(file.ServerURL):
		// The URL is not shown, since it may hold a password.
		return config{}, hint.With(fmt.Errorf("%s has no valid serverUrl", olimpyx.ConfigFile),
			"write it as https://HOST or http://HOST:PORT, with no user, query or fragment")
	}
	file.ServerURL = strings.TrimSuffix(file.ServerURL, "/")
	return file.config, nil
}

func readHomeFile(home, name string) ([]byte, error) {
	data, err := textfile.ReadSmall(home, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return data, err
}
