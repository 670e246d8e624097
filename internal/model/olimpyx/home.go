package olimpyx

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
