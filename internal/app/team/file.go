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
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

const (
	// DefaultFile is the name of a team file, when none is given.
	DefaultFile = "belay.toml"
	// MaxAgents is the size of the largest team.
	MaxAgents = 1000
)

// A Team is a team file, checked.
type Team struct {
	// Path is absolute, and is how runs are known to be this team's.
	Path string
	// Agents are in the file's order.
	Agents []Agent
}

// An Agent is one seat of a team.
type Agent struct {
	resolve.Spec
	// After names those that must be up before it starts.
	After []string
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
	Host      string   `toml:"host"`
	Dir       string   `toml:"dir"`
	Worktree  bool     `toml:"worktree"`
	Branch    string   `toml:"branch"`
	Substrate string   `toml:"substrate"`
	Identity  string   `toml:"identity"`
}

// Locate returns the Path of the team in a file, which need not exist, or in a folder's DefaultFile.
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
	for _, name := range slices.SortedFunc(maps.Keys(l.Agents), func(a, b string) int {
		return cmp.Or(at(a).Offset()-at(b).Offset(), strings.Compare(a, b))
	}) {
		a, err := l.agent(name, at(name))
		if err != nil {
			return nil, err
		}
		agents = append(agents, a)
	}
	noteSource(agents, source)
	return agents, checkRelations(agents)
}

type loader struct {
	document
	file      *conf.File
	path, dir string
	recipes   map[string]recipe.Recipe
}

func (l loader) agent(name string, at conf.Place) (a Agent, err error) {
	e := l.Agents[name]
	if err := spec.CheckName(name); err != nil {
		return a, at.Wrong(err)
	}
	r, err := l.recipe(strings.TrimSpace(e.Recipe), at.At("recipe"))
	if err != nil {
		return a, err
	}
	if e.WriteScope != nil && len(e.WriteScope) == 0 && e.Policy == "" && r.Policy == "" {
		e.Policy = policies.ReadOnly
	}
	r, err = r.Overlay(e.Body, at, l.dir)
	if err != nil {
		return a, err
	}
	a = Agent{Spec: resolve.Spec{Name: name, Dir: recipe.Path(l.dir, e.Dir)}, After: e.After, at: at}
	if err := a.setHost(e); err != nil {
		return a, err
	}
	place := func(path string) string { return recipe.Path(l.dir, path) }
	if a.Host != "" {
		place = remotePath
	} else if err := r.CheckHarness(); err != nil {
		return a, err
	}
	dir, err := a.checkout(e)
	if err != nil {
		return a, err
	}
	s, err := r.Spec(e.Set, dir)
	if wrong, ok := errors.AsType[recipe.ValueError](err); ok {
		return a, at.At("set").At(wrong.Name).Wrong(wrong.Err)
	} else if err != nil {
		return a, at.At("set").Wrong(err)
	}
	s.Name = a.Name
	s.Dir = a.Dir
	s.Branch = a.Branch
	s.Origin.Team = l.path
	kind, socket, named := strings.Cut(strings.TrimSpace(e.Substrate), ":")
	s.Substrate = strings.ToLower(kind)
	if named {
		s.Substrate += ":" + place(socket)
	} else if s.Substrate != "" && !slices.Contains(spec.Hosting, s.Substrate) {
		return a, at.At("substrate").Refuse("use one of "+strings.Join(spec.Hosting, ", "),
			"%.40q is not a substrate that a team can use", e.Substrate)
	}
	if e.Identity != "" {
		s.Identity = place(e.Identity)
	}
	a.Spec = s
	if a.Host != "" {
		if err := a.inlinePolicy(); err != nil {
			return a, err
		}
	}
	return a, a.setRole(e)
}

// checkout gives the agent its branch, and returns the directory that it will work in.
func (a *Agent) checkout(e entry) (string, error) {
	if info, err := os.Stat(a.Dir); a.Host == "" && (err != nil || !info.IsDir()) {
		return "", a.at.At("dir").Refuse("a relative path is taken from the team file's folder", "%s is not a directory",
			a.Dir)
	}
	if !e.Worktree {
		if e.Branch != "" {
			return "", a.at.At("branch").Refuse("add worktree = true", "only a worktree has a branch of its own")
		}
	} else {
		a.Branch = cmp.Or(strings.TrimSpace(e.Branch), "belay/"+a.Name)
		if err := git.CheckBranch(a.Branch); err != nil {
			return "", a.at.At("branch").Wrong(err)
		}
	}
	if a.Host != "" {
		return ".", nil // only that host can say more
	}
	if !e.Worktree {
		return a.Dir, nil
	}
	w, err := a.Worktree()
	if err != nil {
		return "", a.at.At("worktree").Wrong(err)
	}
	return w.Dir(), nil
}

// recipe reads an import only when an agent uses it, so that a broken one blocks no other.
func (l loader) recipe(ref string, at conf.Place) (r recipe.Recipe, err error) {
	r, known := l.recipes[ref]
	if known || ref == "" {
		return r, nil
	}
	target, imported := l.Imports[ref]
	switch direct := recipe.IsPath(ref) || strings.Contains(ref, "/"); {
	case imported && direct:
		return r, at.Refuse("give the import a plain name",
			"%.100q is ambiguous: it is both an import and a recipe's own name", ref)
	case imported:
		at = l.file.At("imports." + ref)
	case direct:
		target = ref
	default:
		advice := fmt.Sprintf(`add %.64s = "PATH.toml" or "SKILL/RECIPE" under [imports]`, ref)
		return r, at.Refuse(suggest(ref, slices.Sorted(maps.Keys(l.Imports)), advice), "nothing is imported as %.100q", ref)
	}
	l.recipes[ref], err = recipe.Roots(l.dir).LoadAt(target, l.dir, at)
	return l.recipes[ref], err
}
