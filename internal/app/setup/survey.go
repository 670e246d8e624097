package setup

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/agent/usertools"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// A machine is the user's shell and files, as a survey sees them.
type machine struct {
	usertools.User
	// scratch takes what the tools write when they are asked.
	scratch string
	// found has each tool's settings.
	found map[string]usertools.Found
}

// A finding is one part of a survey, such as npm or git.
type finding struct {
	Proposal
	*machine
	name string
	// sites are those that the tool reaches, and logins the secrets that it sends there.
	sites  []site
	logins []login
}

// Survey finds what the user's tools need. dir is where to look for a repository's remotes. It changes none of the
// user's files.
func Survey(ctx context.Context, state statedir.Dir, dir string) (Proposal, error) {
	scratch, err := os.MkdirTemp("", "belay-setup-")
	if err != nil {
		return Proposal{}, fmt.Errorf("cannot make a temporary folder: %w", err)
	}
	defer statedir.RemoveAll(scratch) //nolint:errcheck // it is in the system's temporary folder
	m := &machine{User: usertools.Current(trust.Of(state)), scratch: scratch, found: map[string]usertools.Found{}}
	m.View = systemView()
	for _, name := range usertools.Names() {
		m.found[name] = m.Read(name)
	}

	var findings []*finding
	var asking sync.WaitGroup
	start := func(name string, survey func(*finding)) {
		f := &finding{machine: m, name: name}
		findings = append(findings, f)
		asking.Go(func() {
			survey(f)
			f.allowSites(ctx)
		})
	}
	for _, name := range usertools.Names() {
		if ask := askers[name]; ask != nil {
			start(name, func(f *finding) { f.surveyTool(ctx, ask) })
		}
	}
	start("git", func(f *finding) { f.surveyGit(ctx, dir) })
	start("project", func(f *finding) { f.surveyProject(dir) })
	start("CLIs", func(f *finding) { f.surveyCLIs(state) })
	asking.Wait()

	var all Proposal
	var sites []site
	var logins []login
	for _, f := range findings {
		all.add(f.Proposal)
		sites = append(sites, f.sites...)
		logins = append(logins, f.logins...)
	}
	logins = append(logins, m.netrcLogins(&all, sites)...)
	all.grant(credentials(logins)...)
	return all, ctx.Err()
}

// surveyProject warns of secrets in the project. It proposes no sandbox.hide, since a project's tests may need the
// file, and level landlock would refuse to start.
func (f *finding) surveyProject(dir string) {
	if info, err := os.Stat(filepath.Join(dir, ".env")); err == nil && info.Mode().IsRegular() {
		f.note(`an agent can read the .env in its project, unless the policy has hide = [".env"] under [sandbox]`)
	}
}

// systemView is roughly what every agent can read.
func systemView() spec.View { return spec.View{Read: []string{"/usr", "/bin", "/lib", "/etc", "/opt"}} }

// surveyTool proposes a tool's settings, caches, registries and secrets, if the user has the tool.
func (f *finding) surveyTool(ctx context.Context, ask asker) {
	found := f.found[f.name]
	if found.Planted { // the tool would obey that file, and answer with the hosts in it
		f.leave(found.LeftOut...)
		return
	}
	for _, registry := range found.Registries {
		f.addSite(registry, configured)
	}
	for _, secret := range found.Secrets {
		f.addSite(secret.URL.String(), hasLogin)
		f.logins = append(f.logins, registryLogin(f.name, secret))
	}
	if installed := ask(f, ctx); !installed && len(found.Sources) == 0 {
		return
	}
	f.grant(Grant{Key: "sandbox.tools", Value: f.name, Why: strings.Join(found.Sources, ", ")})
	f.leave(slices.DeleteFunc(slices.Clone(found.LeftOut), func(l spec.LeftOut) bool {
		return l.Kind == spec.LeftOutCredential // the proposal has one for it
	})...)

	if f.name == "pnpm" { // it wants its store on the project's own mount
		return
	}
	var paths []string
	for _, cache := range found.Caches {
		paths = append(paths, f.Short(cache.Path))
	}
	f.grant(Grant{Key: "sandbox.caches", Value: f.name, Why: strings.Join(paths, ", ")})
}
