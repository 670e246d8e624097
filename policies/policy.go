package policies

import (
	"errors"
	"fmt"
	"slices"
)

// Policy says what an agent may do. Start from [Default], not the zero value.
type Policy struct {
	// MinTier is the lowest substrate tier accepted.
	MinTier int     `toml:"min_tier" json:"min_tier"`
	Sandbox Sandbox `toml:"sandbox" json:"sandbox"`
	Network Network `toml:"network" json:"network"`
	Limits  Limits  `toml:"limits" json:"limits"`
	Budget  Budget  `toml:"budget" json:"budget"`
}

// Sandbox is what an agent sees of the host.
type Sandbox struct {
	// The strongest level that the host offers from Level to MaxLevel is used.
	Level    Level `toml:"level" json:"level"`
	MaxLevel Level `toml:"max_level" json:"max_level"`
	// MaxABI, if not zero, holds Landlock down to an older kernel's version.
	MaxABI int `toml:"max_landlock_abi" json:"max_landlock_abi,omitempty"`
	// Write and Read are paths: absolute, under "~/", or relative to the agent's directory.
	Write []string `toml:"write" json:"write"`
	Read  []string `toml:"read" json:"read"`
	// Env names the operator's variables that the agent gets.
	Env []string `toml:"env" json:"env"`
}

// Limits bound a run. Zero means no limit.
type Limits struct {
	Wall Duration `toml:"wall" json:"wall"`
	// Stall ends a run that shows no life for this long and is not waiting for input.
	Stall Duration `toml:"stall" json:"stall"`
}

// Budget is Olimpyx's local budget. Zero means no limit.
type Budget struct {
	Help            string   `toml:"help" json:"help"`
	Contacts        []string `toml:"contacts" json:"contacts"`
	MessagesPerHour int      `toml:"messages_per_hour" json:"messages_per_hour"`
	SessionMinutes  float64  `toml:"session_minutes" json:"session_minutes"`
}

// Default returns the policy of an agent that was given none.
func Default() Policy {
	return Policy{
		Sandbox: Sandbox{Level: Landlock, MaxLevel: Full, Write: []string{"."}},
		Budget:  Budget{Help: "on"},
	}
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
	i := slices.Index(levelNames, string(text))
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
	case p.Sandbox.Level < None || p.Sandbox.Level > Full:
		return "sandbox.level", errors.New(`write "full", "landlock" or "none"`)
	case p.Sandbox.MaxLevel < p.Sandbox.Level || p.Sandbox.MaxLevel > Full:
		return "sandbox.max_level", fmt.Errorf("it cannot be below level, which is %q", p.Sandbox.Level)
	case p.Sandbox.MaxABI < 0:
		return "sandbox.max_landlock_abi", errors.New("it cannot be negative")
	case slices.Contains(p.Sandbox.Write, ""):
		return "sandbox.write", errors.New("a path is empty")
	case slices.Contains(p.Sandbox.Read, ""):
		return "sandbox.read", errors.New("a path is empty")
	case !slices.Contains([]string{"on", "contacts", "off"}, p.Budget.Help):
		return "budget.help", errors.New(`write "on", "contacts" or "off"`)
	case p.Budget.MessagesPerHour < 0:
		return "budget.messages_per_hour", errors.New("it cannot be negative")
	case !(p.Budget.SessionMinutes >= 0 && p.Budget.SessionMinutes < 1e8):
		return "budget.session_minutes", errors.New("write a number of minutes, or 0 for no limit")
	}
	for i, name := range p.Sandbox.Env {
		// The entry is not quoted: people paste NAME=secret here.
		if !isVariableName(name) {
			return "sandbox.env", fmt.Errorf("entry %d is not the name of a variable", i+1)
		}
	}
	return "", nil
}

func isVariableName(s string) bool {
	for i, c := range s {
		if c != '_' && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9' || i == 0) {
			return false
		}
	}
	return s != ""
}
