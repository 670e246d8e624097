package cliconfig

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/redact"
)

// maxImportDepth is how deep the CLIs themselves follow imports.
const maxImportDepth = 5

// importWord matches "@PATH" at the start of a word. A space in the path has a backslash before it.
var importWord = lazy.Regexp(`(?:^|\s)@(?:\\ |[^\s\x60])*[\w/]`)

// takeInstructions adds a text without the credentials in it, and the files that it imports. path is the name by
// which the user's CLI reads it.
func (r *reader) takeInstructions(path string, f harness.UserFile, depth int) {
	if r.taken[f.Path] {
		return
	}
	data, err := nolink.Read(f.Source, itemLimit.bytes)
	if err != nil {
		r.leave(r.name(path), cause(err), "")
		return
	}
	r.taken[f.Path] = true
	text := r.withoutCredentials(path, string(data))
	var out strings.Builder
	inCode := false
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			inCode = !inCode
		}
		if !inCode && depth < maxImportDepth && strings.Contains(line, "@") {
			line = importWord().ReplaceAllStringFunc(line, func(word string) string {
				space, name, _ := strings.Cut(word, "@")
				return space + "@" + r.followImport(name, path, f, depth)
			})
		}
		out.WriteString(line)
	}
	r.config.Files = append(r.config.Files, harness.UserFile{Path: f.Path, Text: out.String()})
}

// followImport takes the file that an import names, and returns the name by which the agent's copy imports it.
func (r *reader) followImport(name, from string, importer harness.UserFile, depth int) string {
	word := strings.ReplaceAll(name, `\ `, " ")
	path := r.expand(word, filepath.Dir(from))
	if !fspath.Exists(path) {
		path = r.expand(word, filepath.Dir(importer.Source))
	}
	if !fspath.Exists(path) {
		return name // such as a person's handle, or a package
	}
	inside := r.takeDocument(path, importer, depth+1)
	relative, err := filepath.Rel(filepath.Dir(importer.Path), inside)
	if inside == "" || err != nil {
		return name
	}
	return strings.ReplaceAll("./"+relative, " ", `\ `)
}

// takeDocument takes a text that another file names, and returns its path in the agent's home, or "".
func (r *reader) takeDocument(path string, namedBy harness.UserFile, depth int) string {
	real, info, ok := r.locate(path)
	if !ok || !info.Mode().IsRegular() {
		return ""
	}
	inside := r.inHome(path)
	isText := isMarkdown(real) || inside != "" && filepath.Ext(real) == ".txt"
	switch {
	case !isText || redact.SecretName(strings.TrimSuffix(filepath.Base(real), filepath.Ext(real))):
		r.leave(r.name(path), "only Markdown that is not named like a secret is imported", "")
		return ""
	case r.ledger.Changed(namedBy.Source) && !fspath.Within(real, filepath.Dir(namedBy.Source)):
		r.leave(r.name(path), "an agent could have written "+r.name(namedBy.Source)+", which names it",
			"check that file, and save it again while no such agent runs")
		return ""
	}
	if inside == "" {
		// Some CLIs import only from their own folder.
		top, _, _ := strings.Cut(namedBy.Path, "/")
		inside = fmt.Sprintf("%s/belay-imports/%.4x-%s", top, sha256.Sum256([]byte(real)), filepath.Base(real))
	}
	r.takeInstructions(path, harness.UserFile{Path: inside, Source: real}, depth)
	return inside
}

func isMarkdown(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".md" || extension == ".mdc" || extension == ".markdown"
}
