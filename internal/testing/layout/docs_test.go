package layout

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	codeBlock  = regexp.MustCompile("(?ms)^```.*?^```$")
	codeSpan   = regexp.MustCompile("`[^`\n]*`")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN_ -]`)
	link       = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	namedPage  = regexp.MustCompile(`\bdocs/[\w/-]+\.md(?:#[\w-]+)?`)
	namedCode  = regexp.MustCompile("`((?:internal|adapters|cmd|packaging)/[\\w/.-]+)`")
	sourceTree = os.DirFS("../../..")
)

// anchors returns the anchors that GitHub gives to the headings of a page.
func anchors(page string) []string {
	var all []string
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		slug := notInSlug.ReplaceAllString(strings.ToLower(match[1]), "")
		all = append(all, strings.ReplaceAll(slug, " ", "-"))
	}
	return all
}

// checkTarget returns an error unless target, a path in tree with an optional #anchor, exists.
func checkTarget(tree fs.FS, target string) error {
	file, anchor, hasAnchor := strings.Cut(target, "#")
	if !hasAnchor {
		_, err := fs.Stat(tree, path.Clean(file))
		return err
	}
	page, err := fs.ReadFile(tree, file)
	if err != nil {
		return err
	}
	if !slices.Contains(anchors(string(page)), anchor) {
		return fmt.Errorf("%s has no heading for #%s", file, anchor)
	}
	return nil
}

// references returns what a file points to, as paths from the top of the tree. For Markdown those are its relative
// links and the source paths that it quotes. For source and packaging they are the pages of the manual that it names.
func references(name, text string) []string {
	if strings.HasSuffix(name, "_test.go") {
		return nil
	}
	if path.Ext(name) != ".md" {
		return namedPage.FindAllString(text, -1)
	}
	var targets []string
	prose := codeBlock.ReplaceAllString(text, "")
	for _, match := range namedCode.FindAllStringSubmatch(prose, -1) {
		targets = append(targets, match[1])
	}
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose, ""), -1) {
		switch target := match[1]; {
		case strings.Contains(target, "://"):
		case strings.HasPrefix(target, "#"):
			targets = append(targets, name+target)
		default:
			targets = append(targets, path.Join(path.Dir(name), target))
		}
	}
	return targets
}

// brokenReferences returns one line for each reference in tree that leads nowhere, and how many it checked.
func brokenReferences(t *testing.T, tree fs.FS) (broken []string, checked int) {
	t.Helper()
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{".git", ".belay", "dist", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		isSource := slices.Contains([]string{".md", ".go", ".toml", ".yml", ".sh"}, path.Ext(name))
		if !entry.Type().IsRegular() || !isSource && !strings.HasPrefix(name, "packaging/") {
			return nil
		}
		text, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		for _, target := range references(name, string(text)) {
			checked++
			if err := checkTarget(tree, target); err != nil {
				broken = append(broken, fmt.Sprintf("%s: %v", name, err))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return broken, checked
}

func TestLinksAndNamedPagesExist(t *testing.T) {
	broken, checked := brokenReferences(t, sourceTree)
	if checked == 0 {
		t.Error("found no reference to check")
	}
	for _, line := range broken {
		t.Error(line)
	}
}

func TestBrokenReferencesAreFound(t *testing.T) {
	for _, c := range []struct {
		file, text string
		broken     int
	}{
		{"README.md", "[a](docs/a.md#up---wait) [b](https://example.org/b.md) `[c](c.md)`", 0},
		{"README.md", "[b](docs/b.md)", 1},
		{"README.md", "[a](docs/a.md#comment) [here](#up---wait)", 2},
		{"README.md", "See `internal/gone`.", 1},
		{"docs/guides/b.md", "# B\n[a](../a.md) [b](#b) [wrong](a.md)", 1},
		{"main.go", "// See docs/a.md and docs/b.md.", 1},
		{"packaging/build", "cp docs/b.md .", 1},
	} {
		tree := fstest.MapFS{
			"docs/a.md": {Data: []byte("## `up --wait`\n```sh\n# comment\n```\n")},
			c.file:      {Data: []byte(c.text)},
		}
		if broken, _ := brokenReferences(t, tree); len(broken) != c.broken {
			t.Errorf("%s with %q: got %q, want %d", c.file, c.text, broken, c.broken)
		}
	}
}
