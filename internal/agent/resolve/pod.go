package resolve

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// An agent in a pod is resolved there, against its image. The operator's machine resolves it too, with a shell in place
// of its program: at the launch for consent, and at a landing for the sandbox of the check.

const (
	standInProgram = "/bin/sh"
	// standInName is no agent's, so the clone of a namesake on this machine is not taken for the pod's.
	standInName = ".pod"
)

// A PodLaunch is a request that is ready for a cluster.
type PodLaunch struct {
	// Captured is for consent. Its Clone is nil if the directory is in no repository, and otherwise has a Commit.
	// Its LeftOut is the part of the policy that the pod does not get.
	Captured
	// Request holds its policy, and neither a variable's value nor a path that only this machine has.
	Request spec.Request
	// Values are those of the variables that the pod needs.
	Values   map[string]string
	Template string
	// ForChecks is what [ForPodCheck] takes. It holds no value from the operator's shell.
	ForChecks Spec
}

// ForPod resolves a Spec for a cluster. An agent whose directory is in a repository always gets a clone.
func ForPod(s Spec, dir statedir.Dir) (l PodLaunch, err error) {
	if len(s.Read) > 0 {
		err := errors.New("{recipe_dir} is a folder of this machine, which an agent in a pod cannot read")
		return l, hint.With(err, "commit its files to the project, and name them by their path there")
	}
	c := newCapture(s, dir)
	var secrets spec.Secrets
	l.Captured, secrets, err = c.run(
		c.check, c.findDir, c.findPodClone, c.readPolicy, c.takeCaps, c.findStandIn, c.findHarness, c.checkAttempts,
		c.takeEnv, c.takeCredentials, c.takeSkills, c.makeViewHere, c.allowHarnessHere, c.takeSeat, c.takeActions,
		c.takePrices, c.separate, c.claimFiles, func() (err error) {
			l.Template, err = c.readPodTemplate()
			return err
		},
	)
	if err != nil {
		return l, err
	}
	if l.Clone != nil {
		if err := dir.Make(); err != nil { // git's scratch files go there
			return l, err
		}
		if *l.Clone, err = clone.Pin(git.Store(dir.Repos()), *l.Clone); err != nil {
			return l, err
		}
	}
	l.Request, l.Values = c.podRequest(), c.podValues(secrets)
	l.LeftOut = c.leftHere(*l.Request.Rules)
	l.ForChecks = Spec{
		Name: s.Name, Dir: c.dir, Rules: new(c.Policy), Env: s.Env, Setup: s.Setup, Check: s.Check,
		CheckTimeout: s.CheckTimeout,
	}
	return l, nil
}

// InPod is Capture in an agent's pod. It takes the operator's prices and notes from the order.
func InPod(s Spec, dir statedir.Dir, order spec.Pod) (Captured, spec.Secrets, error) {
	c := newCapture(s, dir)
	return c.runAll(func() error {
		c.Prices = order.Prices
		c.Leave(order.LeftOut...)
		return nil
	})
}

// ForPodCheck resolves the sandbox in which this machine checks the work of a pod. Variables that were passed by name
// come from the caller's environment again, and lost names those that it lacks.
func ForPodCheck(s Spec, dir statedir.Dir) (r spec.Resolved, secrets spec.Secrets, lost []string, err error) {
	s.Command, s.Clone = []string{standInProgram}, true
	s.Env = slices.DeleteFunc(slices.Clone(s.Env), func(entry string) bool {
		_, set := os.LookupEnv(entry)
		missing := !set && !strings.Contains(entry, "=")
		if missing {
			lost = append(lost, entry)
		}
		return missing
	})
	c := newCapture(s, dir)
	captured, secrets, err := c.run(
		c.check, c.findDir, c.findPodClone, c.readPolicy, c.findStandIn, c.findHarness, c.takeEnv, c.takeCredentials,
		c.makeViewHere, c.takeTools, c.takeCertificates, c.takeAuthorities, c.takeSeat, c.checkCommands, c.separate,
	)
	return captured.Resolved, secrets, lost, err
}

func (c *capture) findPodClone() error {
	_, inRepository := git.Store(c.state.Repos()).Locate(fspath.Real(c.dir))
	c.spec.Clone = c.spec.Clone || inRepository && c.spec.Branch == ""
	c.spec.Name = standInName
	err := c.findClone()
	c.spec.Name = c.Name
	if c.Clone != nil {
		c.Clone.Branch = spec.BranchPrefix + c.Name
	}
	return err
}

// takeCaps is readBudget for an agent whose identity is in the cluster. Consent goes by the budget that results.
func (c *capture) takeCaps() error {
	c.Policy.Budget = c.Sources.Caps.Limit(c.Policy.Budget)
	return nil
}

func (c *capture) findStandIn() error {
	c.Program = standInProgram
	c.Substrate = spec.Substrate{Name: "builtin"}
	return nil
}

// allowHarnessHere leaves it to the pod to ask whether a budget can be counted, since the namespace may have the key.
func (c *capture) allowHarnessHere() error {
	whole := c.Policy.Budget
	defer func() { c.Policy.Budget = whole }()
	c.Policy.Budget.USD, c.Policy.Budget.Tokens = 0, 0
	return c.allowHarness()
}

// makeViewHere is makeView without the policy's paths that only the image has.
func (c *capture) makeViewHere() error {
	whole := c.Policy.Sandbox
	defer func() { c.Policy.Sandbox = whole }()
	absent := func(entry string) bool { return filepath.IsAbs(entry) && !fspath.MayExist(entry) }
	c.Policy.Sandbox.Read = slices.DeleteFunc(slices.Clone(whole.Read), absent)
	c.Policy.Sandbox.Write = slices.DeleteFunc(slices.Clone(whole.Write), absent)
	return c.makeView()
}

// readPodTemplate asks for consent to a template that an agent could have written: it can choose the image that gets
// the keys.
func (c *capture) readPodTemplate() (string, error) {
	path := c.spec.PodTemplate
	if path == "" {
		return "", nil
	}
	text, source, err := c.ledger.Read(path, spec.OpaqueSource)
	if err != nil {
		return "", fmt.Errorf("cannot read the pod template %s: %w", path, err)
	}
	if source.Agents != nil {
		version := fmt.Sprintf("%s (%.6x)", source.Path, sha256.Sum256(text))
		c.claims.unseen = append(c.claims.unseen, policies.Change{Key: "pod_template", To: version})
	}
	return string(text), textfile.Check(path, text)
}

func (c *capture) podRequest() spec.Request {
	r := spec.Request(c.spec)
	r.Dir, r.Env, r.Rules = c.dir, c.Asked.Env, new(c.podPolicy())
	r.Policy, r.RulesText, r.PodTemplate, r.Accept = "", "", "", ""
	r.Files, r.Typed, r.Teammates, r.Passed = nil, nil, nil, nil
	r.Seat.WriteScope = c.fromProject(r.Seat.WriteScope)
	return r
}

// podPolicy returns the policy without what is there for this machine: paths in the home or beside the project, and
// the paths, commands and ssh agent of the user's default policy. It allows nothing that the whole policy does not.
func (c *capture) podPolicy() policies.Policy {
	p := c.Policy
	var personal policies.Policy
	if c.claims.base != nil {
		personal = *c.claims.base
	}
	onlyHere := func(entry string) bool {
		path := c.absolute([]string{entry})[0]
		inDefault := slices.Contains(personal.Sandbox.Read, entry) || slices.Contains(personal.Sandbox.Write, entry)
		return !fspath.Within(path, c.top()) && (!filepath.IsAbs(entry) || inDefault || fspath.Within(path, c.home))
	}
	writes := slices.DeleteFunc(slices.Clone(p.Sandbox.Write), onlyHere)
	reads := slices.DeleteFunc(slices.Clone(p.Sandbox.Read), func(entry string) bool {
		isException := spec.Under(c.absolute([]string{entry})[0], c.absolute(writes))
		return onlyHere(entry) && !isException
	})
	p.Sandbox.Write, p.Sandbox.Read = c.fromProject(writes), c.fromProject(reads)
	p.Sandbox.Hide = append(c.fromProject(p.Sandbox.Hide), c.hiddenFromAbove()...)
	p.Sandbox.SSHAgent = p.Sandbox.SSHAgent && !personal.Sandbox.SSHAgent
	p.Credentials = maps.Clone(p.Credentials)
	for name, entry := range personal.Credentials {
		if len(entry.Command) > 0 && slices.Equal(entry.Command, p.Credentials[name].Command) {
			delete(p.Credentials, name)
		}
	}
	return p
}

// leftHere notes what the whole policy allows, and that of the pod does not.
func (c *capture) leftHere(pod policies.Policy) (notes []spec.LeftOut) {
	note := func(kind spec.LeftOutKind, subject, reason, fix string) {
		notes = append(notes, spec.LeftOut{Kind: kind, Subject: subject, Reason: reason, Fix: fix})
	}
	sent := c.absolute(slices.Concat(pod.Sandbox.Read, pod.Sandbox.Write))
	paths := c.absolute(slices.Concat(c.Policy.Sandbox.Read, c.Policy.Sandbox.Write))
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if !slices.Contains(sent, path) {
			note(spec.LeftOutPath, path, "it is a path of your machine, and the agent runs in a pod",
				"commit what the agent needs to the project, or put it in the image")
		}
	}
	if c.Policy.Sandbox.SSHAgent && !pod.Sandbox.SSHAgent {
		note(spec.LeftOutCredential, "your ssh agent", "a pod cannot reach it", "")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Policy.Credentials)) {
		if _, has := pod.Credentials[name]; !has {
			note(spec.LeftOutCredential, "the credential "+name, "its command runs only on your machine",
				"have the policy take it from a variable, with env in place of command")
		}
	}
	return notes
}

// hiddenFromAbove returns, as relative patterns, what those such as ~/**/.env hide in the project.
func (c *capture) hiddenFromAbove() (entries []string) {
	for _, p := range c.View.HidePatterns {
		if c.Clone != nil && p.Dir == c.Clone.Path && !fspath.Within(c.absolute([]string{p.Entry})[0], c.top()) {
			entries = append(entries, filepath.Join(c.top(), filepath.Join(p.Parts...)))
		}
	}
	return c.fromProject(entries)
}

// top is the folder that the pod has a stand-in for.
func (c *capture) top() string {
	if c.Clone != nil {
		return c.Clone.Repo
	}
	return c.dir
}

// fromProject rewrites the full paths that lead into the project, which lies elsewhere in a pod, as relative ones.
func (c *capture) fromProject(entries []string) []string {
	entries = slices.Clone(entries)
	for i, path := range c.absolute(entries) {
		isFull := filepath.IsAbs(entries[i]) || strings.HasPrefix(entries[i], "~")
		if relative, err := filepath.Rel(c.dir, path); err == nil && isFull && fspath.Within(path, c.top()) {
			entries[i] = relative
		}
	}
	return entries
}

// podValues returns the variables that the request, its policy and its harness name. The settings of this machine's
// tools stay here.
func (c *capture) podValues(secrets spec.Secrets) map[string]string {
	values := secrets.All()
	named := slices.Concat(c.Harness.Env, c.Harness.URLEnv, c.Policy.Sandbox.Env, gateway.URLVariables(values))
	maps.DeleteFunc(values, func(name, _ string) bool {
		return !slices.Contains(c.Asked.Env, name) && (!slices.Contains(named, name) || isReserved(name))
	})
	maps.Copy(values, secrets.Credentials)
	return values
}
