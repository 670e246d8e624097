package spec

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestHidePatterns(t *testing.T) {
	for pattern, paths := range map[string]struct{ covered, not string }{
		".env":       {".env .env/bin .env~ .env.swp #.env#", "a/.env .env.local env"},
		"**/.env*":   {".env a/b/.env.local", "node_modules/a/.env .git/.env a/env"},
		"a/**/b/*.k": {"a/b/x.k a/b/b/x.k a/c/d/b/.x.k.swp", "a/x.k b/x.k a/b/c/x.k"},
		"[id]/key":   {"[id]/key i/key", "id/key"},
	} {
		p := HidePattern{Dir: "/p", Parts: strings.Split(pattern, "/")}
		for want, names := range map[bool]string{true: paths.covered, false: paths.not} {
			for name := range strings.FieldsSeq(names) {
				if p.Covers("/p/"+name) != want || p.Covers("/pq/"+name) {
					t.Errorf("%s covers %s: %v", pattern, name, !want)
				}
			}
		}
	}
}

func FuzzHidePattern(f *testing.F) {
	f.Add("*/.e[n]v*", "a/.env.local")
	f.Fuzz(func(t *testing.T, pattern, path string) {
		covered := HidePattern{Dir: "/", Parts: strings.Split(pattern, "/")}.Covers("/" + path)
		matched, _ := filepath.Match(pattern, path)
		isPlain := !strings.ContainsAny(pattern, `[\`) && !strings.Contains(pattern, AnyDepth)
		if matched && isPlain && filepath.IsLocal(path) && filepath.Clean(path) == path && !covered {
			t.Errorf("%q does not cover %q", pattern, path)
		}
	})
}
