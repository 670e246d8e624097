package git

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/spec"
)

// trustsSizeAndTime makes git take a stand-in for the unchanged file, since it has that file's size and time.
const trustsSizeAndTime = "\n[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"

// NoteHidden keeps git working in a view with HidePatterns, and returns the hidden paths that git tracks.
//
// The agent's git ignores what is hidden and untracked. A tracked file is listed in v.StandIns, so that git finds it
// neither changed nor deleted. If git does try to read or replace it, that fails with an error.
func NoteHidden(v *spec.View) (tracked []string) {
	if len(v.HidePatterns) == 0 {
		return nil
	}
	var tops []string
	for _, dir := range append([]string{v.Dir}, v.Write...) {
		r, ok := findRepository(dir)
		if !ok || slices.Contains(tops, r.top) {
			continue
		}
		tops = append(tops, r.top)
		for name := range r.tracked(r.config(User{})) {
			path := filepath.Join(r.top, string(name))
			if filepath.IsLocal(string(name)) && v.Shows(path) && v.HiddenBy(path) != "" {
				tracked = append(tracked, path)
			}
		}
	}
	if len(tops) == 0 {
		return nil
	}
	if v.HomeFiles == nil {
		v.HomeFiles = map[string]string{}
	}
	ignored := ignoreLines(v.HidePatterns, tops[0])
	v.HomeFiles[".config/git/ignore"] += ignored
	for name := range v.HomeFiles {
		if strings.HasPrefix(name, ownFolder+"/excludesfile-") {
			v.HomeFiles[name] += ignored
		}
	}
	if len(tracked) > 0 {
		v.HomeFiles[overridesFile] += trustsSizeAndTime
	}
	v.StandIns = slices.Compact(tracked)
	return v.StandIns
}

// ignoreLines writes the patterns that lie in a work tree as lines of an ignore file.
func ignoreLines(patterns []spec.HidePattern, top string) string {
	var lines strings.Builder
	for _, p := range patterns {
		line, inside := strings.CutPrefix(filepath.Join(p.Dir, filepath.Join(p.Parts...)), top+"/")
		if inside && !strings.Contains(line, "\n") {
			for _, ending := range []string{"", "~", ".sw[po]"} {
				lines.WriteString("\n/" + line + ending)
			}
		}
	}
	return lines.String() + "\n"
}
