package resolve

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// A claim is the part of a launch's grants that some files decide. Consent looks at each claim alone,
// so that an agent's edit of one file does not put the operator's edit of another in doubt.
type claim struct {
	kind claimKind
	// file and slot are the key under which the claim is remembered. A team file has a slot for each agent.
	file, slot string
	sources    []spec.Source
	grants     spec.Grants
	// certain are real paths among the grants that no source could have chosen.
	certain []string
	// base is the user's default policy, if the grants build on it.
	base *policies.Policy
}

type claimKind int

const (
	// definitionClaim is for a team or recipe file, which decides nearly everything.
	definitionClaim claimKind = iota
	policyClaim
	// fileClaim is for a program, a harness profile or a bundle of certificates.
	fileClaim
)

// claims are what consent needs to know about how the launch settings were resolved. They are not stored with
// the settings.
type claims struct {
	state statedir.Dir
	all   []claim
	// base is the user's default policy, if the launch uses it.
	base *policies.Policy
	// outside are the real paths beyond the agent's directory that its program, harness, skills and PATH add.
	outside []string
	// fromShell are those of them that the operator's own PATH leads to.
	fromShell []string

	// unseen is what needs consent at every launch, since no earlier launch is remembered for it.
	unseen []policies.Change

	// These are copied from the Spec.
	typed, teammates []string
	elsewhere        bool
}

func (c *capture) claim(part claim) { c.claims.all = append(c.claims.all, part) }

// inWritePaths reports whether a real path is in one of the launch's write paths.
// It leaves out read-only exceptions, which only level full can hold.
func (c *capture) inWritePaths(path string) bool { return spec.Under(path, c.View.Write) }

// claimFiles makes the claims that need the complete grants.
func (c *capture) claimFiles() error {
	c.claims.state = c.state
	c.claims.elsewhere = c.spec.Elsewhere
	c.claims.typed = c.spec.Typed
	c.claims.teammates = c.spec.Teammates
	c.claimDefinition()
	c.claimProgram()
	return c.claimProfile()
}

func (c *capture) claimDefinition() {
	file := cmp.Or(c.Origin.Team, c.Origin.Recipe)
	if file == "" {
		return
	}
	slot := c.Name
	if c.Origin.Team == "" {
		slot = strings.Join(append([]string{c.OriginView().Dir}, c.spec.Typed...), "\x00")
	}
	c.claim(claim{
		kind: definitionClaim, file: file, slot: slot, sources: c.spec.Files, grants: c.Grants, base: c.claims.base,
	})
}

// claimProgram claims the paths that an agent could have added, by a link or by the first line of a script.
func (c *capture) claimProgram() {
	found := c.installed
	inReach := func(s spec.Source) bool { return s.Agents != nil || c.agentsCanWrite(s.Path) }
	if !slices.ContainsFunc(found.sources, inReach) {
		return
	}
	reads := slices.DeleteFunc(realPaths(found.paths), func(path string) bool {
		return !slices.Contains(c.claims.outside, path) || spec.Under(path, c.claims.fromShell)
	})
	c.claim(claim{
		kind: fileClaim, file: c.BaseDir(), slot: c.Command[0], sources: found.sources,
		grants: spec.Grants{View: spec.View{Read: reads}}, certain: realPaths(found.certain),
	})
}

// claimProfile claims what a harness profile in the user's folder grants.
func (c *capture) claimProfile() error {
	if harness.UserDir() == "" {
		return nil
	}
	file, err := c.ledger.Resolve(filepath.Join(harness.UserDir(), c.Harness.Name+".toml"))
	if err != nil || !fspath.Exists(file) {
		return onlyPlanted(err)
	}
	source := c.ledger.Describe(file)
	if source.Agents == nil && !c.agentsCanWrite(file) {
		return nil
	}
	given := spec.Grants{
		Hosts: c.Hosts,
		Login: c.Login,
		View:  spec.View{Read: slices.Concat(c.absolute(c.Harness.Read), c.cliSources())},
		Asked: spec.Asked{Passed: slices.Concat(c.Harness.Env, c.Harness.URLEnv)},
	}
	c.claim(claim{kind: fileClaim, file: file, sources: []spec.Source{source}, grants: given})
	return nil
}

// isPolicyKey reports whether a change is to a key of a policy.
func isPolicyKey(key string) bool {
	return key == "min_tier" || strings.Contains(key, ".") && !strings.HasPrefix(key, spec.ChangeKeeper)
}

// decidedByDefinition reports whether a team or recipe file could be the cause of a change since last.
// The other causes are the operator's flags, the operator's shell, and the policy file, which has its own claim.
func (r Captured) decidedByDefinition(c policies.Change, last grantRecord) bool {
	typed := func(key string) bool { return slices.Contains(r.claims.typed, key) }
	setByFile := func(name string) bool {
		return (slices.Contains(r.Asked.Env, name) || slices.Contains(last.Grants.Asked.Env, name)) && !typed(TypedEnv+name)
	}
	inTeam := r.Origin.Team != ""
	// A new directory moves the policy's paths, and can lie in what was hidden or read-only.
	moved := inTeam && r.BaseDir() != last.Grants.BaseDir()
	// With a policy file that is new to this definition, the definition chose it.
	chosePolicy := !typed(TypedPolicy) && (r.Sources.Policy == "" || r.Sources.Policy != last.PolicyFile)
	if decides, byOperator := r.capDecides(c.Key, last.Caps); decides {
		return !byOperator
	}
	if isPolicyKey(c.Key) {
		return chosePolicy
	}
	if variable, ofKeeper := strings.CutPrefix(c.Key, spec.ChangeKeeper); ofKeeper {
		return setByFile(variable)
	}
	switch c.Key {
	case spec.ChangeRead:
		isAdded := slices.Contains(r.claims.outside, c.To) && !spec.Under(c.To, r.claims.fromShell)
		return isAdded && !slices.Contains(r.Asked.Read, c.To) || moved && r.cameWithDir(c.To, last)
	case spec.ChangeWrite:
		wasException := slices.Contains(last.Grants.View.Read, c.To) && spec.Under(c.To, last.Grants.View.Write)
		return wasException && chosePolicy || moved && r.cameWithDir(c.To, last)
	case spec.ChangeEnv:
		return !typed(TypedEnv + c.To)
	case spec.ChangeModelKey:
		name, _, _ := strings.Cut(c.To, " ")
		return setByFile(name)
	case spec.ChangeLogin: // by no longer passing a key, or by naming the harness
		choseHarness := r.HarnessName != last.Grants.HarnessName && !typed(spec.ChangeHarness)
		return choseHarness || slices.ContainsFunc(slices.Concat(r.Harness.Env, r.Harness.URLEnv), setByFile)
	case spec.ChangeHost:
		return slices.ContainsFunc(r.Harness.URLEnv, setByFile)
	case spec.ChangeRecipeDir:
		return !typed(TypedSkill + filepath.Base(c.To))
	case spec.ChangeHarness, spec.ChangeTimeout, spec.ChangeRestart,
		spec.ChangeCheck, spec.ChangeAttempts, spec.ChangeCheckTimeout, spec.ChangeClone, spec.ChangeSetup:
		return !typed(c.Key)
	case spec.ChangeCopy:
		return r.copiedByFile(c.To)
	case spec.ChangeSubstrate:
		return inTeam && r.Asked.Substrate && !typed(c.Key)
	case spec.ChangeIdentity:
		return inTeam && !fspath.Within(r.Identity, fspath.Real(string(r.claims.state)))
	case spec.ChangeRole:
		return inTeam && (r.Seat.Role != spec.DefaultRole(r.Name) || last.Slot == r.Name)
	case spec.ChangePrice: // their file has its own claim
		return false
	case spec.ChangeGit:
		return moved // otherwise it follows from the repository, and from write paths that are listed themselves
	}
	return inTeam
}

// cameWithDir reports whether the agent's new directory explains its access to a real path:
// the path was kept from it inside the last sandbox, or a path of the policy now leads there.
func (r Captured) cameWithDir(real string, last grantRecord) bool {
	if was := last.Grants.View; spec.Under(real, slices.Concat(was.Read, was.Write)) {
		return true
	}
	if r.Worktree != nil || r.Clone != nil || real == r.View.Dir {
		return false
	}
	c := capture{dir: r.View.Dir, home: r.Home}
	named := c.absolute(slices.Concat(r.Policy.Sandbox.Read, r.Policy.Sandbox.Write))
	return slices.ContainsFunc(named, func(path string) bool { return fspath.Real(path) == real })
}

// What Spec.Typed may hold, beside "harness", "restart", "substrate" and "timeout".
const (
	TypedPolicy = "policy"
	// TypedEnv is followed by the name of a variable, and TypedSkill by the id of a skill.
	TypedEnv   = "env="
	TypedSkill = "skill="
)
