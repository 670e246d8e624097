package toolfiles

import (
	_ "embed"
	"strings"
	"sync"
)

// dependencies are folders that are large and seldom edited. They are read last, and listed last.
var dependencies = map[string]bool{
	"node_modules": true, ".venv": true, "venv": true, "site-packages": true, "target": true, "vendor": true,
	".cache": true, ".direnv": true,
}

//go:embed rules.txt
var rulesText string

// A rule is one name of a pattern. Patterns that begin alike share their first rules.
type rule struct {
	// kind comes from the first pattern with this name in it.
	kind string
	// last means that a pattern ends here, and exception that it starts with "!".
	last, exception bool

	names map[string]*rule
	globs []glob
}

type glob struct {
	prefix, suffix string
	*rule
}

// ruleSet has the patterns that can begin in any folder, and those that begin in a git directory.
type ruleSet struct{ anywhere, gitDir rule }

var rules = sync.OnceValue(func() *ruleSet {
	set := new(ruleSet)
	var kind string
	for line := range strings.Lines(strings.ToLower(rulesText)) {
		switch line[0] {
		case '#':
		case '[':
			kind = strings.Trim(line, "[]\n")
		default:
			for _, pattern := range strings.Fields(line) {
				set.add(pattern, kind)
			}
		}
	}
	return set
})

func (s *ruleSet) add(pattern, kind string) {
	pattern, exception := strings.CutPrefix(pattern, "!")
	pattern, inGitDir := strings.CutPrefix(pattern, "gitdir/")
	r := &s.anywhere
	if inGitDir {
		r = &s.gitDir
	}
	for name := range strings.SplitSeq(pattern, "/") {
		r = r.child(name, kind)
	}
	r.last = true
	r.exception = exception
}

func (r *rule) child(name, kind string) *rule {
	if r.names == nil {
		r.names = map[string]*rule{}
	}
	if r.names[name] == nil {
		r.names[name] = &rule{kind: kind}
		if prefix, suffix, found := strings.Cut(name, "*"); found {
			r.globs = append(r.globs, glob{prefix, suffix, r.names[name]})
		}
	}
	return r.names[name]
}

// A match is what the rules make of a path.
type match struct {
	// kind is set if the path is a tool file, or a folder of them.
	kind string
	// begun are the patterns that a path below it could complete.
	begun []*rule
}

// matters reports whether any pattern has a part in the path.
func (m match) matters() bool { return m.kind != "" || len(m.begun) > 0 }

// below returns the match for an entry of the folder whose match is m.
func (m match) below(name string) match {
	name = strings.ToLower(name)
	next := match{kind: m.kind}
	next.follow(&rules().anywhere, name)
	for _, r := range m.begun {
		next.follow(r, name)
	}
	return next
}

func (m *match) follow(from *rule, name string) {
	if r := from.names[name]; r != nil {
		m.take(r)
	}
	for _, g := range from.globs {
		if strings.HasPrefix(name, g.prefix) && strings.HasSuffix(name[len(g.prefix):], g.suffix) {
			m.take(g.rule)
		}
	}
}

func (m *match) take(r *rule) {
	switch {
	case r.exception:
		m.kind = ""
	case r.last && m.kind == "":
		m.kind = r.kind
	}
	if len(r.names) > 0 {
		m.begun = append(m.begun, r)
	}
}
