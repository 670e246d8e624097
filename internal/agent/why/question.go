package why

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

const unshared = "an agent sees only its directory, the system, the programs on PATH and its policy's paths"

var variableName = lazy.Regexp(`^(\$\w+|[A-Z_][A-Z0-9_]*|[a-z]+(_[a-z0-9]+)+)$`)

// answer reports whether the agent has the thing that a question names, and says why.
func (e *explainer) answer(question string) (allowed bool, items []Item) {
	if u, err := url.Parse(question); err == nil && u.Host != "" && u.Scheme != "" {
		return e.aboutHost(net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), schemePorts[u.Scheme], "443")))
	}
	if strings.ContainsAny(question[:1], ".~") || strings.Contains(question, "/") || e.isFile(question) {
		return e.aboutPath(question)
	}
	if variableName().MatchString(question) || slices.Contains(e.Env, question) {
		return e.aboutVariable(strings.TrimPrefix(question, "$"))
	}
	isNamed := func(l spec.LeftOut) bool {
		return slices.Contains(strings.Split(strings.ToLower(l.Subject), ", "), strings.ToLower(question))
	}
	if notes := e.notes(isNamed); len(notes) > 0 {
		return false, notes
	}
	_, notHost := policies.ParseRule(question)
	if notHost == nil && (strings.ContainsAny(question, ".:") || question == "localhost") {
		return e.aboutHost(question)
	}
	if !e.inside {
		if program, err := exec.LookPath(question); err == nil {
			return e.aboutPath(program)
		}
	}
	return e.aboutPath(question)
}

var schemePorts = map[string]string{"http": "80", "ws": "80", "ssh": "22", "git": "9418"}

// isFile reports whether the operator's question names a file in the agent's directory.
func (e *explainer) isFile(name string) bool {
	if e.inside {
		return false
	}
	_, err := os.Lstat(filepath.Join(e.View.Dir, name))
	return err == nil
}

var plainWord = lazy.Regexp(`^\w[\w.:-]*$`)

func (e *explainer) allowFix(rule string) string {
	if !plainWord().MatchString(rule) {
		rule = scrub.ShellWord(rule)
	}
	return "belay allow " + e.Name + " " + rule
}

func (e *explainer) aboutHost(target string) (allowed bool, items []Item) {
	host, port := run.SplitRule(target)
	hasPort := strings.Contains(target, ":")
	for _, item := range e.refusals() {
		refusedHost, refusedPort := run.SplitRule(item.Subject)
		if strings.EqualFold(refusedHost, host) && (!hasPort || refusedPort == port) {
			items = append(items, item)
		}
	}
	item := Item{Kind: spec.LeftOutHost, Subject: target}
	switch {
	case len(items) > 0:
		return false, items
	case e.network.Allows(host, port):
		item.Reason = "the agent may reach it"
	default:
		item.Reason = "no rule allows it"
		item.Fix = e.allowFix(target)
	}
	return item.Fix == "", []Item{item}
}

func (e *explainer) aboutVariable(name string) (allowed bool, items []Item) {
	isNamed := func(l spec.LeftOut) bool { return slices.Contains(strings.Fields(l.Subject), name) }
	items = e.notes(isNamed)
	item := Item{Kind: spec.LeftOutVariable, Subject: name}
	isHeld := func(k spec.Key) bool { return k.Variable == name && k.HeldBy == spec.HeldByKeeper }
	switch {
	case slices.ContainsFunc(e.Keys, isHeld) || e.isCredential(name):
		allowed = true
		item.Reason = "the agent gets a placeholder, and belay puts the real value in the requests that may have it"
	case slices.Contains(e.Env, name):
		allowed = true
		item.Reason = "the agent gets it"
	case len(items) > 0:
		return false, items
	case slices.Contains(e.Built.Env, name):
		item.Reason = "the policy passes it, but it was not set at the launch"
		item.Fix = "export it, and start the agent anew"
	case setByBelay().MatchString(name):
		item.Reason = "belay sets it to a value for the sandbox"
	default:
		item.Reason = spec.NotPassed
		item.Fix = spec.PassFix(name)
	}
	return allowed, append([]Item{item}, items...)
}

var setByBelay = lazy.Regexp(`^(HOME|TMPDIR|PWD|USER|LOGNAME|TERM|BELAY_\w+|(?i:(https?|no)_proxy))$`)

func (e *explainer) isCredential(variable string) bool {
	for name, credential := range e.Policy.Credentials {
		if credential.AgentVariable(name) == variable {
			return true
		}
	}
	return false
}

// aboutPath answers an agent from the path's spelling alone, so that it cannot learn what exists outside.
func (e *explainer) aboutPath(question string) (allowed bool, items []Item) {
	path := filepath.Join(e.View.Dir, question)
	rest, inHome := strings.CutPrefix(question+"/", "~/")
	if inHome {
		path = filepath.Join(e.Home, rest)
	} else if filepath.IsAbs(question) {
		path = filepath.Clean(question)
	}
	real, shown := path, question
	if !e.inside {
		real, shown = fspath.Real(path), spec.FromHome(path, e.Home)
	} else if inHome {
		real = e.throughHomeLinks(filepath.Clean("./"+rest), path)
	}
	item := Item{Kind: spec.LeftOutPath, Subject: shown}
	notes := e.notes(func(l spec.LeftOut) bool {
		return filepath.IsAbs(l.Subject) && (fspath.Within(real, l.Subject) || fspath.Within(path, l.Subject))
	})
	hiddenBy := cmp.Or(e.View.HiddenBy(path), e.View.HiddenBy(real))
	full := e.level() == policies.Full
	switch {
	case e.level() == policies.None:
		allowed, item.Reason = true, "at level none the agent can use whatever its user can"
	case hiddenBy != "":
		item.Reason = spec.Hidden
		item.Fix = fmt.Sprintf("take %q out of sandbox.hide", hiddenBy)
	case e.View.Writable(real) || !full && spec.Under(real, e.View.Write):
		allowed, item.Reason = true, "the agent can read and write it"
	case !full && e.Built.Relaxed && spec.Under(real, e.View.Scratch):
		allowed, item.Reason = true, "the policy is relaxed, so the agent can read and write it"
	case len(notes) > 0:
		return false, notes
	case full && spec.Under(real, e.View.Guarded()):
		item.Kind = spec.LeftOutGit
		item.Reason = "it is read-only, since the operator's git obeys it"
		item.Fix = fmt.Sprintf(`sandbox.write = [".", %q]`, shown)
	case e.View.Exposes(real):
		allowed, item.Reason = true, "the agent can read it, but not write it"
		item.Fix = fmt.Sprintf(`sandbox.write = [".", %q]`, shown)
	case e.View.Shows(real):
		item.Reason = "it is hidden, since it is private or git does not track it"
		item.Fix = fmt.Sprintf("sandbox.read = [%q]", shown)
	case fspath.Within(e.Home, real) && (inHome || !e.inside):
		item.Reason = "no agent gets all of the operator's home; it has a home of its own"
		item.Fix = `sandbox.read = ["~/PATH"]`
	default:
		item.Reason = "it is not shared: " + unshared
		item.Fix = fmt.Sprintf("sandbox.read = [%q]", shown)
		e.preferSafeWay(&item, spec.FromHome(path, e.Home))
	}
	return allowed, []Item{item}
}

// throughHomeLinks returns the shared path that a name in the agent's home leads to, or else the fallback.
func (e *explainer) throughHomeLinks(name, fallback string) string {
	for link, target := range e.View.HomeLinks {
		if fspath.Within(name, link) {
			return target + name[len(link):]
		}
	}
	return fallback
}
