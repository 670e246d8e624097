package policies

import (
	"errors"
	"fmt"
	"slices"
)

// Policy says what an agent may do. Start from [Default], not the zero value.
type Policy struct {
	// Extends names the preset that the rest adds to, if any.
	Extends string `toml:"extends,omitempty" json:"extends,omitempty"`
	// MinTier is the lowest substrate tier accepted.
	MinTier int     `toml:"min_tier" json:"min_tier"`
	Sandbox Sandbox `toml:"sandbox" json:"sandbox"`
	Network Network `toml:"network" json:"network"`
	Limits  Limits  `toml:"limits" json:"limits"`
	Budget  Budget  `toml:"budget" json:"budget"`
	Memory  Memory  `toml:"memory" json:"memory"`
	Manage  Manage  `toml:"manage" json:"manage,omitzero"`
	Export  Export  `toml:"export,omitempty" json:"export,omitzero"`
	Land    Land    `toml:"land,omitempty" json:"land,omitzero"`
	// Credentials are the secrets that the agent may use without seeing them, by name.
	Credentials map[string]Credential `toml:"credentials,omitempty" json:"credentials,omitempty"`
}

// Sandbox is what an agent sees of the host.
type Sandbox struct {
	// The strongest level that the host offers from Level to MaxLevel is used.
	Level    Level `toml:"level" json:"level"`
	MaxLevel Level `toml:"max_level" json:"max_level"`
	// MaxABI, if not zero, limits Landlock to the version of an older kernel.
	MaxABI int `toml:"max_landlock_abi" json:"max_landlock_abi,omitempty"`
	// Relaxed shares the host's /tmp, /dev/shm, UDP and System V IPC with an agent at level Landlock.
	Relaxed bool `toml:"relaxed,omitempty" json:"relaxed,omitempty"`
	// Write and Read are paths: absolute, under "~/", or relative to the agent's directory.
	Write []string `toml:"write" json:"write"`
	Read  []string `toml:"read" json:"read"`
	// Hide are paths or globs, written as those are, that the agent may not see even inside them.
	Hide []string `toml:"hide,omitempty" json:"hide,omitempty"`
	// Env names the operator's variables that the agent gets.
	Env []string `toml:"env" json:"env"`
	// Tools names the package tools whose settings the agent gets, without their secrets.
	Tools []string `toml:"tools,omitempty" json:"tools,omitempty"`
	// Caches names the operator's caches that the agent starts from and cannot change: by tool, or by path.
	Caches []string `toml:"caches,omitempty" json:"caches,omitempty"`
	// Keys is where the keys of model APIs are: KeysOutside or KeysInside.
	Keys string `toml:"keys" json:"keys"`
	// CLIConfig names the harnesses whose agents get the operator's own set-up of that CLI, without its secrets.
	CLIConfig []string `toml:"cli_config,omitempty" json:"cli_config,omitempty"`
	// SSHAgent lets the agent use the keys in the operator's ssh agent, to log in to allowed hosts and to sign commits.
	SSHAgent bool `toml:"ssh_agent,omitempty" json:"ssh_agent,omitempty"`
}

// The places for model keys.
const (
	// KeysOutside gives the agent placeholders, and has its keeper add the keys and count tokens.
	KeysOutside = "outside"
	KeysInside  = "inside"
)

// maxEntries is the longest list in a policy.
const maxEntries = 1000

// Limits bound a run. Zero means no limit.
type Limits struct {
	Wall Duration `toml:"wall" json:"wall"`
	// Stall ends a run that shows no life for this long and is not waiting for input.
	Stall Duration `toml:"stall" json:"stall"`
	// HubOutage ends a run whose hub has been out of reach for this long.
	HubOutage Duration `toml:"hub_outage" json:"hub_outage"`
	// Memory and Processes are for the agent's whole tree.
	Memory    Size `toml:"memory" json:"memory"`
	Processes int  `toml:"processes" json:"processes"`
}

// Budget is Olimpyx's local budget, and caps on tokens and money. Zero means no limit.
type Budget struct {
	Help            string   `toml:"help" json:"help"`
	Contacts        []string `toml:"contacts" json:"contacts"`
	MessagesPerHour int      `toml:"messages_per_hour" json:"messages_per_hour"`
	SessionMinutes  float64  `toml:"session_minutes" json:"session_minutes"`
	// Tokens caps the input and output that model APIs report.
	Tokens int64 `toml:"tokens" json:"tokens,omitempty"`
	// USD caps what those tokens cost, in US dollars.
	USD float64 `toml:"usd" json:"usd,omitempty"`
}

// Level is how strong a sandbox is. A greater Level is stronger.
type Level int

// The levels.
const (
	None Level = iota + 1
	Landlock
	Full
)

var levelNames = []string{"", "none", "landlock", "full"}

func (l Level) String() string {
	if l < None || l > Full {
		return ""
	}
	return levelNames[l]
}

// MarshalText returns the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a level's name.
func (l *Level) UnmarshalText(text []byte) error {
	i := slices.Index(levelNames, word(string(text)))
	if i < int(None) {
		return fmt.Errorf(`%q is not a sandbox level: write "full", "landlock" or "none"`, text)
	}
	*l = Level(i)
	return nil
}

// validate returns the first wrong value, and its key.
func (p Policy) validate() (key string, err error) {
	switch {
	case p.MinTier < 0 || p.MinTier > 4:
		return "min_tier", errors.New("a tier is from 0 to 4")
	case p.Sandbox.Level.String() == "" || p.Sandbox.MaxLevel.String() == "":
		return "sandbox.level", errors.New(`write "full", "landlock" or "none"`)
	case p.Sandbox.MaxLevel < p.Sandbox.Level:
		return "sandbox.max_level", fmt.Errorf("it cannot be below level, which is %q", p.Sandbox.Level)
	case p.Sandbox.MaxABI < 0:
		return "sandbox.max_landlock_abi", errors.New("it cannot be negative")
	case slices.Contains(p.Sandbox.Write, ""):
		return "sandbox.write", errors.New("a path is empty")
	case slices.Contains(p.Sandbox.Read, ""):
		return "sandbox.read", errors.New("a path is empty")
	case p.Sandbox.Keys != KeysOutside && p.Sandbox.Keys != KeysInside:
		return "sandbox.keys", errors.New(`write "outside" or "inside"`)
	case p.Limits.Processes < 0:
		return "limits.processes", errors.New("it cannot be negative")
	case p.Budget.Tokens < 0:
		return "budget.tokens", errors.New("it cannot be negative")
	case p.Budget.Tokens > 0 && p.Sandbox.Keys == KeysInside:
		return "budget.tokens", errors.New(`tokens are counted only with keys = "outside"`)
	case !(p.Budget.USD >= 0 && p.Budget.USD < 1e9):
		return "budget.usd", errors.New("write a number of dollars, or 0 for no limit")
	case p.Budget.USD > 0 && p.Sandbox.Keys == KeysInside:
		return "budget.usd", errors.New(`cost is counted only with keys = "outside"`)
	case !slices.Contains(helpModes, p.Budget.Help):
		return "budget.help", errors.New(`write "on", "contacts" or "off"`)
	case p.Budget.MessagesPerHour < 0:
		return "budget.messages_per_hour", errors.New("it cannot be negative")
	case !(p.Budget.SessionMinutes >= 0 && p.Budget.SessionMinutes < 1e8):
		return "budget.session_minutes", errors.New("write a number of minutes, or 0 for no limit")
	}
	for key, entries := range map[string]int{
		"sandbox.write": len(p.Sandbox.Write), "sandbox.read": len(p.Sandbox.Read), "sandbox.env": len(p.Sandbox.Env),
		"network.allow": len(p.Network.Allow), "budget.contacts": len(p.Budget.Contacts),
		"sandbox.cli_config": len(p.Sandbox.CLIConfig),
	} {
		if entries > maxEntries {
			return key, fmt.Errorf("a list may have at most %d entries", maxEntries)
		}
	}
	if err := validateHide(p.Sandbox.Hide); err != nil {
		return "sandbox.hide", err
	}
	for i, name := range p.Sandbox.Env {
		// The entry is not quoted: people paste NAME=secret here.
		if !isVariableName(name) {
			return "sandbox.env", fmt.Errorf("entry %d is not the name of a variable", i+1)
		}
	}
	if key, err := p.Sandbox.validateTools(); err != nil {
		return key, err
	}
	if key, err := p.validateCredentials(); err != nil {
		return key, err
	}
	return "manage.tools", p.Manage.validate()
}

func isVariableName(s string) bool {
	for i, c := range s {
		if c != '_' && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9' || i == 0) {
			return false
		}
	}
	return s != ""
}
