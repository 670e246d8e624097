package team

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/recipe"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/store/trust"
)

const (
	// DefaultFile is the name of a team file, when none is given.
	DefaultFile = "belay.toml"
	// MaxAgents is the size of the largest team.
	MaxAgents = 1000
)

// A Team is a team file that has been checked.
type Team struct {
	// Path is absolute. It identifies the runs that belong to this team.
	Path string
	// Agents are in the file's order.
	Agents []Agent
}

// An Agent is one member of a team.
type Agent struct {
	resolve.Spec
	// After names the agents that must be up before this one starts.
	After []string
	// Needs names the agents that must have finished well before this one starts.
	Needs []string
	// Host is the ssh destination that it runs on, or "" for this machine.
	Host string

	at conf.Place
}

type document struct {
	Imports map[string]string `toml:"imports"`
	Agents  map[string]entry  `toml:"agents"`
}

type entry struct {
	Recipe string         `toml:"recipe"`
	Set    map[string]any `toml:"set"`
	recipe.Body

	Role         string   `toml:"role"`
	ReportsTo    string   `toml:"reports_to"`
	Task         string   `toml:"task"`
	WriteScope   []string `toml:"write_scope"`
	MayImplement *bool    `toml:"may_implement"`
	MayQAAccept  bool     `toml:"may_qa_accept"`

	After     []string `toml:"after"`
	Needs     []string `toml:"needs"`
	Host      string   `toml:"host"`
	Dir       string   `toml:"dir"`
	Worktree  bool     `toml:"worktree"`
	Branch    string   `toml:"branch"`
	Substrate string   `toml:"substrate"`
	Identity  string   `toml:"identity"`
}

// Locate returns the Path of a team, given its file or the folder that holds DefaultFile. The file need not exist.
func Locate(path string) (string, error) {
	path, err := filepath.Abs(path)
	// Load checks the file itself, so that down can still stop a team whose file has become a link.
	if err := trust.Default().Check(filepath.Dir(path)); err != nil {
		return "", fmt.Errorf("cannot use the team file %s: %w", path, err)
	}
	if info, missing := os.Stat(path); missing == nil && info.IsDir() && !replacedByFolder(path) {
		path = filepath.Join(path, DefaultFile)
	}
	return filepath.Join(fspath.Real(filepath.Dir(path)), filepath.Base(path)), err
}

// replacedByFolder reports whether an agent could have put a folder, or a link to one, in a team file's place.
func replacedByFolder(path string) bool {
	ledger := trust.Default()
	return ledger.Check(path) != nil || recipe.IsPath(path) && ledger.Changed(fspath.Real(path))
}

// Load reads the team file at a path from Locate. With an error, the Team has only its Path.
func Load(path string) (Team, error) {
	agents, err := load(path)
	if err != nil {
		return Team{Path: path}, err
	}
	return Team{path, agents}, nil
}

func load(path string) (agents []Agent, err error) {
	file, source, err := trust.Default().ReadDefinition(path, "team")
	if errors.Is(err, os.ErrNotExist) {
		return nil, hint.With(err, "belay init writes one")
	}
	if err != nil {
		return nil, err
	}
	file.Synonyms = map[string]string{"recipes": "imports", "agent": "agents"}
	l := loader{file: file, path: path, dir: filepath.Dir(path), recipes: map[string]recipe.Recipe{}}
	if err := file.Decode(&l.document); err != nil {
		return nil, err
	}
	if len(l.Agents) == 0 || len(l.Agents) > MaxAgents {
		return nil, file.At("agents").Refuse(`an agent is a table, like [agents.dev] with command = ["claude"]`,
			"a team has 1 to %d agents, and this has %d", MaxAgents, len(l.Agents))
	}
	at := func(name string) conf.Place { return file.At("agents." + name) }
	inFileOrder := func(a, b string) int { return cmp.Or(at(a).Offset()-at(b).Offset(), strings.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(l.Agents), inFileOrder) {
		a, err := l.agent(name, at(name))
		if err != nil {
			return nil, err
		}
		agents = append(agents, a)
	}
	noteSource(agents, source)
	return agents, checkRelations(agents)
}
